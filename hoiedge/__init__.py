"""Who does what to which object, from video."""

from importlib import import_module
from typing import TYPE_CHECKING

from hoiedge.errors import HoiEdgeError, InputError, UsageError

if TYPE_CHECKING:
    from hoiedge.events import Event, EventTracker
    from hoiedge.pipeline import Pipeline
    from hoiedge.results import Entity, Gaze, Interaction, Result
    from hoiedge.stream import Stream

__version__ = "0.1.0"
__all__ = [
    "Entity",
    "Event",
    "EventTracker",
    "Gaze",
    "HoiEdgeError",
    "InputError",
    "Interaction",
    "Pipeline",
    "Result",
    "Stream",
    "UsageError",
]

# Imported on first use, so that `import hoiedge` and `hoiedge --help` load no numerical library.
_MODULES = {
    "Entity": "results",
    "Event": "events",
    "EventTracker": "events",
    "Gaze": "results",
    "Interaction": "results",
    "Pipeline": "pipeline",
    "Result": "results",
    "Stream": "stream",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'hoiedge' has no attribute {name!r}")
    return getattr(import_module(f"hoiedge.{_MODULES[name]}"), name)
