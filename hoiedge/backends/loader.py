"""A bundle's graphs as engines on one back end."""

from hoiedge.backends.backend import Backend
from hoiedge.bundles.bundle import Bundle
from hoiedge.bundles.manifest import PRECISIONS, Precision
from hoiedge.core.engine import Engine
from hoiedge.errors import BundleError, UsageError


class Engines:
    """Loads each role once, when it is first asked for."""

    def __init__(self, bundle: Bundle, backend: Backend, precision: str | None = None) -> None:
        if precision is not None and precision not in PRECISIONS:
            raise UsageError(
                f"unknown precision {precision!r}; choose from {', '.join(PRECISIONS)}"
            )
        self.bundle = bundle
        self.backend = backend
        self.precisions: dict[str, Precision] = {}
        """What each role loaded so far runs in."""
        self._precision = precision
        self._loaded: dict[str, Engine] = {}
        available = {
            variant.precision
            for graph in bundle.manifest.graphs.values()
            for variant in graph.variants
            if backend.device in variant.devices
        }
        if precision is not None and precision not in available:
            raise BundleError(
                f"{bundle.manifest.name} has no {precision} graphs for {backend.device}; "
                f"choose from {', '.join(sorted(available))}"
            )

    def __getitem__(self, role: str) -> Engine:
        if role not in self._loaded:
            variant = self.bundle.variant(role, self.backend.device, self._precision)
            self._loaded[role] = self.backend.load(
                self.bundle.path(variant), self.bundle.graph(role)
            )
            self.precisions[role] = variant.precision
        return self._loaded[role]
