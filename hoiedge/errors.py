"""Errors whose message is meant for the user: it names the cause and, where it can, the fix."""

from collections.abc import Iterator
from contextlib import contextmanager


class HoiEdgeError(Exception):
    """The base of every error that hoiedge raises on purpose."""


class UsageError(HoiEdgeError, ValueError):
    """A wrong argument or setting. The command exits with 2."""


class InputError(HoiEdgeError):
    """A video, an image or a data file that cannot be read."""


class OutputError(HoiEdgeError):
    """A file that cannot be written."""


class BundleError(HoiEdgeError):
    """A model that is missing, damaged or of an unknown format."""


class DeviceError(HoiEdgeError):
    """A back end that cannot run here."""


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Around the imports of what an extra installs."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise HoiEdgeError(
            f"{purpose} needs {error.name}; from the project's folder, run: "
            f"pip install '.[{extra}]'"
        ) from error
