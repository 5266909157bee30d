"""The picture formats that FFmpeg misreads.

It gives a tiled HEIC or AVIF as separate tiles, and a JPEG-compressed TIFF as black.
"""

from importlib import import_module
from io import BytesIO

import cv2
import numpy as np

from hoiedge.core.arrays import Image
from hoiedge.core.pixels import check_size
from hoiedge.errors import InputError

HEADER_BYTES = 32
_READERS = {
    "tiff": ("PIL.TiffImagePlugin", "TiffImageFile"),
    "avif": ("PIL.AvifImagePlugin", "AvifImageFile"),
    "heif": ("pillow_heif", "HeifImageFile"),
}
"""Used directly, because registering a plugin would change Pillow for the whole application."""
_WHITE = {"I;16": 65535, "I;16B": 65535, "I": 65535, "F": 1}
"""By Pillow's mode. Its own conversion clips these to 255 instead of scaling them."""


def still_format(header: bytes) -> str | None:
    """Which of these formats a file has, from its first `HEADER_BYTES`."""
    if header[:4] in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"):
        return "tiff"
    if header[4:12] in (b"ftypheic", b"ftypheix", b"ftypmif1", b"ftypavif"):
        return "avif" if b"avif" in header else "heif"
    return None


def decode_still(content: bytes, kind: str, name: object) -> Image:
    """The file's main picture, upright."""
    module, reader = _READERS[kind]
    try:
        picture = getattr(import_module(module), reader)(BytesIO(content))
        check_size(picture.width, picture.height, name)
        picture = import_module("PIL.ImageOps").exif_transpose(picture)
        if white := _WHITE.get(picture.mode):
            grey = cv2.convertScaleAbs(np.asarray(picture, np.float32), alpha=255 / white)
            return cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)
        return cv2.cvtColor(np.asarray(picture.convert("RGB")), cv2.COLOR_RGB2BGR)
    except (OSError, SyntaxError, ValueError, TypeError, EOFError, RuntimeError) as error:
        raise InputError(f"{name} is not a readable image: {str(error).strip()}") from error
