"""HICO-DET and V-COCO as boxes, classes and verbs, and one tidy vocabulary over both."""

import gzip
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from hoiedge.core.arrays import Array, Floats, Ints
from hoiedge.errors import InputError
from hoiedge.results import PERSON

DATASETS = ("hico_det", "vcoco")
# Too few examples to tell when the verb applies.
_MIN_VERB_EXAMPLES = 50
# V-COCO allows any verb on any class, so its rarest combinations are mostly slips.
_MIN_COMBINATION_EXAMPLES = (1, 4)

# Each output predicate, with the datasets' verbs that mean it. V-COCO's end in their role.
_FOLDED = {
    "carry": ("carry_obj",),
    "catch": ("catch_obj",),
    "cut": ("cut_obj",),
    "cut_with": ("cut_instr",),
    "drink_with": ("sip", "drink_instr"),
    "eat": ("eat_obj",),
    "eat_with": ("eat_instr",),
    "hit": ("hit_obj",),
    "hold": ("wield", "hold_obj"),
    "jump": ("jump_instr",),
    "kick": ("kick_obj",),
    "lie_on": ("lay_instr",),
    "pet": ("scratch",),
    "pick_up": ("pick", "lift"),
    "pull": ("drag",),
    "read": ("read_obj",),
    "ride": (
        *("straddle", "race", "ride_instr", "surf_instr"),
        *("skateboard_instr", "ski_instr", "snowboard_instr"),
    ),
    "sit_at": ("eat_at",),
    "sit_on": ("sit_instr",),
    "swing": ("hit_instr",),
    "talk_on": ("talk_on_phone_instr",),
    "throw": ("throw_obj",),
    "use": ("operate", "control", "type_on", "text_on", "work_on_computer_instr"),
    "wash": ("hose",),
    "watch": ("inspect", "check", "look_obj"),
}
PREDICATE_OF = {verb: predicate for predicate, verbs in _FOLDED.items() for verb in verbs}


class Line(msgspec.Struct):
    boxes: list[tuple[float, float, float, float]]
    labels: list[str]
    relations: list[tuple[int, str, int]]
    image: str = ""


@dataclass(frozen=True)
class Photo:
    dataset: int
    """A row of `DATASETS`."""
    boxes: Floats
    classes: Ints
    """0 is the person."""
    relations: Ints
    """[count, 3]: subject, verb, object."""


def read_lines(data: Path, dataset: str, split: str) -> list[Line]:
    path = data / dataset / f"{split}.jsonl.gz"
    try:
        return msgspec.json.Decoder(Line).decode_lines(gzip.decompress(path.read_bytes()))
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(f"cannot read {path}: {error}") from error


class Verbs(msgspec.Struct):
    """The classes and verbs of the training data. The network has one output per verb."""

    classes: list[str]
    verbs: list[str]
    datasets: list[int]
    """Each verb's dataset."""
    counts: list[list[int]]
    """[classes, verbs]: training examples."""

    @classmethod
    def count(cls, lines: Sequence[Sequence[Line]]) -> "Verbs":
        """`lines` has one list per dataset."""
        names = {label for part in lines for line in part for label in line.labels}
        classes = [PERSON, *sorted(names - {PERSON})]
        owner = {r[1]: k for k, part in enumerate(lines) for line in part for r in line.relations}
        verbs = sorted(owner.keys() - {"no_interaction"})
        counts = [[0] * len(verbs) for _ in classes]
        found = cls(classes, verbs, [owner[verb] for verb in verbs], counts)
        for dataset, part in enumerate(lines):
            for photo in found.photos(part, dataset):
                for _, verb, target in photo.relations.tolist():
                    counts[photo.classes[target]][verb] += 1
        return found

    def photos(self, lines: Sequence[Line], dataset: int) -> list[Photo]:
        class_rows = {name: row for row, name in enumerate(self.classes)}
        verb_rows = {name: row for row, name in enumerate(self.verbs)}
        return [
            Photo(
                dataset,
                np.array(line.boxes, np.float32),
                np.array([class_rows[label] for label in line.labels]),
                np.array(
                    [
                        (a, verb_rows[v], b)
                        for a, v, b in line.relations
                        if v in verb_rows and a != b
                    ],
                    np.int64,
                ).reshape(-1, 3),
            )
            for line in lines
            if PERSON in line.labels and len(line.labels) > 1
        ]

    def allowed(self) -> Array:
        """[classes, verbs]: whether the verb's dataset uses it with the class."""
        return np.array(self.counts) >= np.take(_MIN_COMBINATION_EXAMPLES, self.datasets)

    def folded(self) -> dict[str, list[int]]:
        """The output predicates, each with the verbs that it stands for."""
        groups: dict[str, list[int]] = {}
        for row, verb in enumerate(self.verbs):
            groups.setdefault(PREDICATE_OF.get(verb, verb), []).append(row)
        totals = np.sum(self.counts, 0)
        return {p: g for p, g in sorted(groups.items()) if totals[g].sum() >= _MIN_VERB_EXAMPLES}
