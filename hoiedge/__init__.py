"""Who does what to which object, from video."""

from importlib import import_module
from typing import TYPE_CHECKING

from hoiedge.errors import (
    BundleError,
    DeviceError,
    HoiEdgeError,
    InputError,
    OutputError,
    UsageError,
)

if TYPE_CHECKING:
    from hoiedge.events import Event, EventTracker
    from hoiedge.formats.interop import from_supervision, to_supervision
    from hoiedge.outputs.drawing import draw
    from hoiedge.pipeline import Pipeline
    from hoiedge.results import Entity, Gaze, Intent, Interaction, Load, Result, Status
    from hoiedge.sources.background import Background
    from hoiedge.sources.source import Source
    from hoiedge.stream import Stream
    from hoiedge.zones import Zone

__version__ = "0.1.0"
__all__ = [
    "Background",
    "BundleError",
    "DeviceError",
    "Entity",
    "Event",
    "EventTracker",
    "Gaze",
    "HoiEdgeError",
    "InputError",
    "Intent",
    "Interaction",
    "Load",
    "OutputError",
    "Pipeline",
    "Result",
    "Source",
    "Status",
    "Stream",
    "UsageError",
    "Zone",
    "draw",
    "from_supervision",
    "to_supervision",
]

# Imported on first use, so that `import hoiedge` and `hoiedge --help` load no numerical library.
_MODULES = {
    "Background": "sources.background",
    "Entity": "results",
    "Event": "events",
    "EventTracker": "events",
    "Gaze": "results",
    "Intent": "results",
    "Interaction": "results",
    "Load": "results",
    "Pipeline": "pipeline",
    "Result": "results",
    "Source": "sources.source",
    "Status": "results",
    "Stream": "stream",
    "Zone": "zones",
    "draw": "outputs.drawing",
    "from_supervision": "formats.interop",
    "to_supervision": "formats.interop",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'hoiedge' has no attribute {name!r}")
    return getattr(import_module(f"hoiedge.{_MODULES[name]}"), name)
