"""The device `auto` after a GPU was chosen: a graph that fails there runs another way."""

import logging
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from hoiedge.backends.backend import Backend
from hoiedge.bundles.bundle import intact_beside
from hoiedge.bundles.manifest import PRECISIONS, Device, Graph, Precision, Variant
from hoiedge.core.engine import Engine, Tensor
from hoiedge.errors import DeviceError

log = logging.getLogger(__name__)


class Substitute:
    """An engine in another precision, or on another device, than the one asked for."""

    def __init__(self, engine: Engine, device: Device, precision: Precision, foreign: bool) -> None:
        """`foreign` says that its neighbours' tensors lie on another back end."""
        self.inputs, self.outputs = engine.inputs, engine.outputs
        self.device, self.precision = device, precision
        self._engine, self._foreign = engine, foreign

    def run(self, offered: Mapping[str, Tensor]) -> dict[str, Tensor]:
        if self._foreign:
            offered = {name: _on_host(offered[name]) for name in self.inputs}
        return self._engine.run(offered)


def _on_host(tensor: Tensor) -> Tensor:
    return tensor.numpy() if hasattr(tensor, "numpy") else np.asarray(tensor)


class RecoveringBackend:
    """Tries more exact precisions, then the later devices. The other graphs stay where they are."""

    def __init__(self, first: Backend, later: Iterator[Backend]) -> None:
        """`later` is read only as far as it is needed."""
        self.device, self.description = first.device, first.description
        self._backends, self._later = [first], later

    def load(self, path: Path, graph: Graph) -> Engine:
        wanted = next(variant for variant in graph.variants if variant.file == path.name)
        failure = None
        for backend in self._all():
            foreign = backend is not self._backends[0]
            for variant in _candidates(graph, backend.device, wanted, foreign):
                if failure:
                    log.warning("%s. Trying %s on %s", failure, variant.file, backend.device)
                if (file := intact_beside(path, variant) if failure else path) is None:
                    continue
                try:
                    engine = backend.load(file, replace(graph, resident=()) if foreign else graph)
                except DeviceError as error:
                    failure = str(error)
                    continue
                if failure:
                    return Substitute(engine, backend.device, variant.precision, foreign)
                return engine
        raise DeviceError(f"no device can run {path.name}: {failure}")

    def _all(self) -> Iterator[Backend]:
        yield from self._backends
        for backend in self._later:
            self._backends.append(backend)
            yield backend


def _candidates(graph: Graph, device: Device, wanted: Variant, foreign: bool) -> list[Variant]:
    """From the variant wanted, or another device's default, to the most exact."""
    usable = [variant for variant in graph.variants if device in variant.devices]
    start = usable[0] if usable and foreign and wanted.precision != "fp32" else wanted
    order = PRECISIONS[PRECISIONS.index(start.precision) :: -1]
    return [variant for precision in order for variant in usable if variant.precision == precision]
