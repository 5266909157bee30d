"""Who does what to which object, from video."""

from importlib import import_module
from typing import TYPE_CHECKING

from hoiedge.errors import BundleError, DeviceError, HoiEdgeError, InputError, UsageError

if TYPE_CHECKING:
    from hoiedge.events import Event, EventTracker
    from hoiedge.interop import from_supervision, to_supervision
    from hoiedge.live.background import Background
    from hoiedge.pipeline import Pipeline
    from hoiedge.results import Entity, Gaze, Interaction, Result
    from hoiedge.source import Source
    from hoiedge.stream import Stream
    from hoiedge.video.drawing import draw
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
    "Interaction",
    "Pipeline",
    "Result",
    "Source",
    "Stream",
    "UsageError",
    "Zone",
    "draw",
    "from_supervision",
    "to_supervision",
]

# Imported on first use, so that `import hoiedge` and `hoiedge --help` load no numerical library.
_MODULES = {
    "Background": "live.background",
    "Entity": "results",
    "Event": "events",
    "EventTracker": "events",
    "Gaze": "results",
    "Interaction": "results",
    "Pipeline": "pipeline",
    "Result": "results",
    "Source": "source",
    "Stream": "stream",
    "Zone": "zones",
    "draw": "video.drawing",
    "from_supervision": "interop",
    "to_supervision": "interop",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'hoiedge' has no attribute {name!r}")
    return getattr(import_module(f"hoiedge.{_MODULES[name]}"), name)
