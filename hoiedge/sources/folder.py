"""A folder of pictures: which files are pictures, and whether they are the frames of one video."""

import logging
import re
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from hoiedge.core.arrays import Image
from hoiedge.core.pixels import Frame
from hoiedge.errors import InputError

log = logging.getLogger(__name__)

_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".jif", ".pjpeg", ".mpo", ".jp2"),
    *(".heic", ".heif", ".hif", ".avif", ".webp", ".png", ".gif"),
    *(".tif", ".tiff", ".bmp", ".tga", ".ppm", ".pgm", ".pbm", ".pnm"),
}
_SAMPLED_PAIRS = 5
_SAME_PICTURE = 12
"""Mean difference between two thumbnails, in grey levels."""
_SAME_SCENE = 1.1
"""Shared colours plus correlation, each up to 1. Unrelated photos have about 0.35, and frames that
are a second apart mostly over 1.3."""


def list_folder(folder: Path) -> tuple[list[Path], list[Path]]:
    """The pictures in natural order, and everything else that is not hidden."""
    try:
        paths = sorted((p for p in folder.iterdir() if p.name[0] != "."), key=_natural_order)
    except OSError as error:
        raise InputError(f"cannot list the folder {folder}: {error.strerror}") from error
    pictures: list[Path] = []
    others: list[Path] = []
    for path in paths:
        (pictures if path.suffix.lower() in _SUFFIXES and not path.is_dir() else others).append(
            path
        )
    if not pictures:
        raise InputError(f"the folder {folder} holds no images")
    return pictures, others


def folder_frames(
    folder: Path, rate: float, read: Callable[[Path], Image]
) -> Generator[Frame, None, None]:
    pictures, others = list_folder(folder)
    if others:
        more = f" and {len(others) - 3} more" if len(others) > 3 else ""
        names = ", ".join(path.name for path in others[:3])
        log.warning("%s: skipping what is not a picture: %s%s", folder, names, more)
    standalone = _are_unrelated(pictures, read)
    for index, path in enumerate(pictures):
        yield Frame(index, index / rate, read(path), standalone=standalone)


def _natural_order(path: Path) -> tuple[list[int | str], str]:
    """So that frame9 comes before frame10."""
    parts = re.split(r"(\d+)", path.name.lower())
    return [int(part) if k % 2 else part for k, part in enumerate(parts)], path.name


def _are_unrelated(pictures: Sequence[Path], read: Callable[[Path], Image]) -> bool:
    """Pairs of neighbours from all over the folder vote, so one cut or burst decides nothing."""
    count = min(_SAMPLED_PAIRS, len(pictures) - 1)
    votes: list[bool] = []
    for k in np.linspace(0, len(pictures) - 2, count).round().astype(int):
        with suppress(InputError):  # a broken picture is reported when its turn comes
            votes.append(_show_one_scene(read(pictures[k]), read(pictures[k + 1])))
        if 2 * max(votes.count(True), votes.count(False)) > count:
            break
    return votes.count(False) > votes.count(True)


def _show_one_scene(first: Image, second: Image) -> bool:
    if first.shape != second.shape:
        return False
    small = [cv2.resize(image, (32, 32), interpolation=cv2.INTER_AREA) for image in (first, second)]
    if cv2.absdiff(small[0], small[1]).mean() < _SAME_PICTURE:
        return True
    colours = [cv2.calcHist([s], [0, 1, 2], None, [8] * 3, [0, 256] * 3) / 32**2 for s in small]
    a, b = (s.reshape(16, 2, 16, 6).mean((1, 3)) - s.mean() for s in small)
    correlation = (a * b).sum() / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-6)
    return bool(np.minimum(colours[0], colours[1]).sum() + correlation > _SAME_SCENE)
