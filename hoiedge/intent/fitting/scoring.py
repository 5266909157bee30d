"""The paper's three measures, for the whole model and for its terms apart."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from hoiedge.errors import InputError
from hoiedge.intent.decoding import Decoder, Recogniser
from hoiedge.intent.energy import Evidence
from hoiedge.intent.fitting.attention import attended
from hoiedge.intent.fitting.episodes import Episode
from hoiedge.intent.restart import RestartingEnergy
from hoiedge.intent.scene import SightLines
from hoiedge.intent.terms import TERMS
from hoiedge.results import Intent

FRAME_BY_FRAME = "pose, frame by frame"
REGRESSOR = "regressor alone"
PAPER = "the paper's terms"
WHOLE = "all terms"
LAGS = {"all terms, 1 s lag": 1.0, "all terms, no lag": 0.0}
_DISTANCES = ("point", "direction", "pixel")
MEASURES = ("intention", "task", "null", "confidence", *_DISTANCES)
"""`null` is the share of the time without an intent. It counts as wrong in the accuracies."""

_ABLATIONS = (
    ("pose",),
    ("patch",),
    ("objects",),
    ("pose", "direction"),
    ("patch", "direction"),
    ("patch", "relation"),
    ("objects", "relation"),
    ("motion",),
    ("history",),
)
"""The rows of the paper's tables, then ours. Each keeps the transitions and the dynamics."""


class IntentScores:
    """Running means, so that several folds add up to one table."""

    def __init__(self, ablate: bool = True) -> None:
        self._ablate = ablate
        self._values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    def table(self) -> dict[str, dict[str, float]]:
        """By method, those of `MEASURES` that had labels: accuracies, then mean errors."""
        means = {
            method: {name: float(np.mean(row[name])) for name in MEASURES if row[name]}
            for method, row in self._values.items()
        }
        if not any(set(row) - {"null", "confidence"} for row in means.values()):
            raise InputError("nothing to score: no frame both shows a person and has a label")
        return {method: row for method, row in means.items() if row}

    def add(self, recogniser: Recogniser, episodes: Iterable[Episode]) -> None:
        for episode in episodes:
            pairs = list(zip(episode.frames, episode.features, strict=True))
            energy = RestartingEnergy(recogniser.energy)
            evidence = [energy.weigh(frame, features) for frame, features in pairs]
            truths = [attended(f, c) if f.attention and not f.gaze else None for f, c in pairs]
            self._baselines(recogniser.model.intentions, episode, evidence, truths)
            for method, terms, lag in self._methods(recogniser.model.terms):
                # An ablation measures its terms, so it always answers.
                decoder = Decoder(recogniser, lag, terms=terms, closed_set=terms is not TERMS)
                steps = zip(episode.frames, evidence, strict=True)
                decisions = [d for frame, e in steps for d in decoder.take(frame.time, e)]
                intents = [intent for _, intent in decisions + decoder.finish()]
                self._count(method, episode, intents, truths, len(recogniser.model.tasks) > 1)

    def _methods(self, present: Sequence[str]) -> Iterator[tuple[str, Sequence[str], float]]:
        if self._ablate:
            for terms in _ABLATIONS:
                if set(terms) <= set(present):
                    yield " + ".join(terms), (*terms, "transitions", "dynamics"), math.inf
            yield PAPER, TERMS[:-2], math.inf
        yield WHOLE, TERMS, math.inf
        for method, lag in LAGS.items():
            yield method, TERMS, lag

    def _baselines(
        self,
        intentions: Sequence[str],
        episode: Episode,
        evidence: Sequence[Evidence],
        truths: Sequence[SightLines | None],
    ) -> None:
        for frame, weighed, truth in zip(episode.frames, evidence, truths, strict=True):
            if frame.intention and "pose" in weighed.energies:
                guess = intentions[int(weighed.energies["pose"].argmin())]
                self._values[FRAME_BY_FRAME]["intention"].append(guess == frame.intention)
            if truth and (sights := weighed.sights):
                self._errors(
                    REGRESSOR, truth, sights.points[0], sights.directions[0], sights.pixels[0]
                )

    def _count(
        self,
        method: str,
        episode: Episode,
        intents: Sequence[Intent | None],
        truths: Sequence[SightLines | None],
        several_tasks: bool,
    ) -> None:
        row = self._values[method]
        given = [intent for intent in intents if intent]
        if method == WHOLE or method in LAGS:
            row["null"].append(1 - len(given) / len(intents))
        if episode.task and several_tasks:
            row["task"].append(sum(intent.task == episode.task for intent in given) / len(intents))
            if given:
                row["confidence"].append(float(np.mean([intent.confidence for intent in given])))
        for frame, intent, truth in zip(episode.frames, intents, truths, strict=True):
            if frame.intention:
                row["intention"].append(bool(intent and intent.intention == frame.intention))
            if truth and intent:
                self._errors(method, truth, intent.point, intent.direction, intent.pixel)

    def _errors(self, method: str, truth: SightLines, *found: object) -> None:
        """Distances in metres, between unit vectors and in pixels, wherever both are known."""
        wanted = truth.points, truth.directions, truth.pixels
        for name, ours, theirs in zip(_DISTANCES, found, wanted, strict=True):
            if math.isfinite(error := float(np.linalg.norm(np.array(ours, float) - theirs))):
                self._values[method][name].append(error)


def leave_subjects_out(
    episodes: Sequence[Episode], train: Callable[[list[Episode]], Recogniser], scores: IntentScores
) -> None:
    """Score each subject with a model that `train` makes from the others."""
    subjects = {episode.subject for episode in episodes}
    if None in subjects or len(subjects) < 2:
        raise InputError(
            "leaving one subject out needs a subject for every recording, and at least two; "
            "name them, or give --model"
        )
    for subject in sorted(map(str, subjects)):
        recogniser = train([episode for episode in episodes if episode.subject != subject])
        scores.add(recogniser, (episode for episode in episodes if episode.subject == subject))


def as_text(table: dict[str, dict[str, float]]) -> str:
    """The table in Markdown, which also reads well as it is."""
    units = {"point": "point (m)", "pixel": "pixel (px)"}
    measures = [name for name in MEASURES if any(name in row for row in table.values())]
    lines = [["method", *(units.get(name, name) for name in measures)]]
    for method, row in table.items():
        lines.append([method, *(f"{row[name]:.3f}" if name in row else "" for name in measures)])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
