"""What an activity looks like in the pictures or clips that a user gives as examples."""

import logging
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from hoiedge.core.arrays import Floats, Image
from hoiedge.core.boxes import areas, sizes
from hoiedge.core.stage import complete
from hoiedge.detection.detector import Detector
from hoiedge.errors import InputError
from hoiedge.relations.encoder import Encoder
from hoiedge.relations.people import MIN_PIXELS
from hoiedge.results import PERSON, Entity

log = logging.getLogger(__name__)


def mean_example(
    phrase: str, files: Iterable[tuple[Path, list[Image]]], detector: Detector, encoder: Encoder
) -> Floats:
    """The embedding of each picture's largest person, averaged so that each file counts once."""
    found: Mapping[Path, list[Floats]] = {
        path: [
            complete(encoder.embed(image, person))
            for image in images
            if (person := _largest_person(image, detector))
        ]
        for path, images in files
    }
    empty = ", ".join(path.name for path, embeddings in found.items() if not embeddings)
    if not any(found.values()):
        raise InputError(
            f"no person of at least {MIN_PIXELS} pixels is found in the examples of {phrase!r}: "
            f"{empty}"
        )
    if empty:
        log.warning("examples of %r without a person are left out: %s", phrase, empty)
    means = [np.mean(rows, 0) for rows in found.values() if rows]
    return np.asarray(np.mean(means, 0))


def _largest_person(image: Image, detector: Detector) -> Entity | None:
    boxes = detector(image).people(detector.spec.high)
    boxes = boxes[sizes(boxes).max(1, initial=0) >= MIN_PIXELS]
    return Entity(0, PERSON, tuple(boxes[areas(boxes).argmax()].tolist())) if len(boxes) else None
