"""The checks that labels must pass before training starts."""

from collections import deque
from collections.abc import Sequence
from pathlib import Path

from hoiedge.errors import InputError
from hoiedge.evaluation.footage import frames_of, with_footage
from hoiedge.formats.datasets.faults import Faults
from hoiedge.formats.datasets.labelled import Dataset
from hoiedge.formats.datasets.reading import Reader, identity


def read_splits(
    reader: Reader, training: Sequence[Path], validation: Sequence[Path]
) -> dict[str, Dataset]:
    """By the names "training" and, if there is one, "validation"."""
    named = ("training", training, "train"), ("validation", validation, "test")
    splits = {name: reader.read(paths, split) for name, paths, split in named if paths}
    splits = {name: with_footage(one, Faults(reader.skip_bad)) for name, one in splits.items()}
    seen = set(map(identity, splits["training"].clips))
    for clip in splits["validation"].clips if validation else ():
        if identity(clip) in seen:
            raise InputError(
                f"{clip.moments[0].place}: {clip.name} is also trained on; validate on other videos"
            )
    return splits


def check_frames(dataset: Dataset, skip_bad: bool) -> None:
    """Decode every labelled frame, as training does when it first caches them."""
    faults = Faults(skip_bad)
    for clip in dataset.clips:
        deque(frames_of(clip, clip.moments, faults), maxlen=0)
    faults.report()
