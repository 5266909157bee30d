"""Gaze following scored as on GazeFollow. Positions are fractions of the picture."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from hoiedge.core.arrays import Array, Image
from hoiedge.core.boxes import centres
from hoiedge.core.files import read_text
from hoiedge.errors import InputError
from hoiedge.results import HEATMAP_SIZE, PERSON, Box, Entity
from hoiedge.sources.recorded import first_frame

Fraction = Annotated[float, msgspec.Meta(ge=-0.5, le=1.5)]


class Label(msgspec.Struct):
    image: str
    box: Box
    """The person, in pixels."""
    eye: tuple[Fraction, Fraction]
    gaze: Annotated[list[tuple[Fraction, Fraction]], msgspec.Meta(min_length=1)]
    """One point per opinion."""
    head: Box | None = None

    def __post_init__(self) -> None:
        if self.box[0] >= self.box[2] or self.box[1] >= self.box[3]:
            raise ValueError("the box must be left, top, right, bottom")

    def person(self) -> Entity:
        return Entity(0, PERSON, self.box, head=self.head)


def read_labels(folder: Path) -> list[Label]:
    """From `labels.jsonl`, whose pictures are in `images/`."""
    path, labels = folder / "labels.jsonl", []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip():
            try:
                labels.append(msgspec.json.decode(line, type=Label, strict=False))
            except msgspec.DecodeError as error:
                raise InputError(f"{path}, line {number}: {error}") from error
            if not (folder / "images" / labels[-1].image).is_file():
                raise InputError(f"{path}, line {number}: images/{labels[-1].image} is missing")
    if not labels:
        raise InputError(f"{path} is empty")
    return labels


def pictures(folder: Path, labels: Sequence[Label]) -> Iterator[tuple[Label, Image]]:
    return ((label, first_frame(folder / "images" / label.image).image) for label in labels)


@dataclass(frozen=True)
class GazeScores:
    distance: float
    """To the mean of the labelled points."""
    least_distance: float
    angle: float
    """Degrees, at the labelled eye."""
    auc: float
    eye_distance: float
    answered: float
    """The share of people with a gaze."""

    @classmethod
    def of(cls, label: Label, person: Entity, size: Sequence[int]) -> "GazeScores":
        """No answer is scored as the picture's centre, a flat heatmap and the box's centre."""
        gaze, truth = person.gaze, np.array(label.gaze)
        point = np.divide(gaze.point, size) if gaze else np.array([0.5, 0.5])
        eye = gaze.origin if gaze and gaze.origin else centres(np.array(person.head or person.box))
        said, meant = complex(*(point - label.eye)), complex(*(truth.mean(0) - label.eye))
        return cls(
            float(np.linalg.norm(point - truth.mean(0))),
            float(np.linalg.norm(point - truth, axis=1).min()),
            abs(float(np.angle(said * meant.conjugate(), deg=True))),
            _auc(gaze.heatmap, truth) if gaze and gaze.heatmap is not None else 0.5,
            float(np.linalg.norm(np.divide(eye, size) - label.eye)),
            float(gaze is not None),
        )

    @classmethod
    def mean(cls, scores: Sequence["GazeScores"]) -> "GazeScores":
        return cls(*np.mean([list(vars(score).values()) for score in scores], 0).tolist())


def _auc(heatmap: Array, points: Array) -> float:
    """The chance that a cell with a labelled point is hotter than one without."""
    columns, rows = (points * HEATMAP_SIZE).astype(int).clip(0, HEATMAP_SIZE - 1).T
    marked = np.zeros(heatmap.shape, bool)
    marked[rows, columns] = True
    return float(np.sign(heatmap[marked][:, None] - heatmap[~marked]).mean() / 2 + 0.5)
