"""The interface of whatever turns a graph's file into an engine."""

from pathlib import Path
from typing import Protocol

from hoiedge.bundles.manifest import Device, Graph
from hoiedge.core.engine import Engine


class Backend(Protocol):
    device: Device
    description: str
    """The library and its version, and the GPU where that is known."""

    def load(self, path: Path, graph: Graph) -> Engine:
        """Make one of the graph's variants runnable."""
