"""Errors whose message is meant for the user: it names the cause and, where it can, the fix."""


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
