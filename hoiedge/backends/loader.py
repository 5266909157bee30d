"""A bundle's graphs as engines on one back end."""

from collections.abc import Iterable

from hoiedge.backends.backend import Backend
from hoiedge.backends.recovery import Substitute
from hoiedge.bundles.bundle import Bundle
from hoiedge.bundles.manifest import DEVICES, PRECISIONS, Device, Precision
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
        self.devices: dict[str, Device] = {}
        """And where: with the device `auto`, not always on the back end's."""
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
            engine = self.backend.load(self.bundle.path(variant), self.bundle.graph(role))
            self._loaded[role] = engine
            self.precisions[role], self.devices[role] = variant.precision, self.backend.device
            if isinstance(engine, Substitute):
                self.precisions[role], self.devices[role] = engine.precision, engine.device
        return self._loaded[role]

    def slowest(self, roles: Iterable[str]) -> Device:
        """Of the back end's device and those that these roles, once loaded, run on."""
        devices = [self.devices[role] for role in roles if self[role]]
        return min([self.backend.device, *devices], key=DEVICES.index)
