"""Scoring a model, or a file of its predictions, against a data set."""

import logging
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from rich.console import Console
from rich.progress import track

from hoiedge.core.files import read_text
from hoiedge.errors import InputError, UsageError
from hoiedge.evaluation.footage import frames_of, with_footage
from hoiedge.evaluation.metrics import Scorer, Scores
from hoiedge.evaluation.pairs import Pairs, Terms
from hoiedge.formats.datasets.faults import Faults
from hoiedge.formats.datasets.labelled import Clip, Dataset, Moment, usual_rate
from hoiedge.formats.lines import ResultLine, decode_lines
from hoiedge.formats.names import SourceNames
from hoiedge.pipeline import Pipeline
from hoiedge.results import Entity

log = logging.getLogger(__name__)

_SAME_TIME = 0.06
"""Seconds within which a line of predictions is for a labelled frame."""
_LOW_THRESHOLD = 0.1

Answer = dict[float, Pairs]
"""One keyframe's predictions, by horizon."""
_Said = Iterable[tuple[float, tuple[int, str, int, float]]]
"""Interactions, each with its horizon first."""


class Evaluation:
    def __init__(self, dataset: Dataset, threshold: float = 0.3, top: int = 5) -> None:
        if not 0 <= threshold <= 1:
            raise UsageError(f"the threshold must be between 0 and 1, not {threshold}")
        if top < 1:
            raise UsageError(f"--top must be at least 1, not {top}")
        self._dataset = dataset
        self._terms = Terms(dataset.classes(), dataset.predicates())
        self._settings = threshold, top

    def of_model(
        self, pipeline: Pipeline, oracle: bool, skip_bad: bool = False
    ) -> dict[float, Scores]:
        """By horizon. With `oracle` the model is given the labelled boxes; else it finds its own.

        The pipeline should have a threshold of 0.
        """
        if not oracle and pipeline.bundle.manifest.detector is None:
            raise UsageError("this model has no detector, so it has only --mode oracle")
        rate, faults = pipeline.settings.keyframe_rate, Faults(skip_bad)
        clips = with_footage(self._dataset, faults).clips
        sparse = (self._dataset.rate() or rate) < rate
        if sparse and (oracle or not clips[0].source):
            log.warning("the labels are sparser than the model's %g keyframes a second", rate)
        console = Console(stderr=True)
        shown = track(clips, "scoring", console=console, disable=not console.is_terminal)
        answers = (a for clip in shown for a in self._run(pipeline, clip, oracle, faults))
        scores = self._score(answers, pipeline.settings.horizons)
        faults.report()
        return scores

    def _run(
        self, pipeline: Pipeline, clip: Clip, oracle: bool, faults: Faults
    ) -> Iterator[tuple[Clip, Moment, Answer]]:
        stream = pipeline.stream(clip.name)
        keyframes = clip.keyframes(pipeline.settings.keyframe_rate)
        for frame, moment in frames_of(clip, keyframes, faults):
            if not oracle:
                result = stream.push(frame.image, frame.time)
            elif moment:
                result = stream.push(frame.image, moment.time, moment.entities)
            if moment:
                said = (
                    (i.horizon, (i.subject.id, i.predicate, i.object.id, i.score))
                    for i in result.interactions
                )
                yield clip, moment, self._answer(result.entities, said)

    def of_file(self, path: Path, horizons: Collection[float] | None) -> dict[float, Scores]:
        """By horizon, from the lines of `hoiedge run --output`."""
        runs: defaultdict[str, dict[float, Answer]] = defaultdict(dict)
        offered, lowest = {0.0}, 1.0
        for place, line in decode_lines(ResultLine, path, read_text(path)):
            if line.time in (run := runs[line.source or ""]):
                raise InputError(f"{place}: an earlier line also has the time {line.time}")
            said = [
                (i.horizon, (i.subject, i.predicate, i.object, i.score)) for i in line.interactions
            ]
            run[line.time] = self._answer(line.to_entities(), said)
            offered.update(run[line.time])
            lowest = min(lowest, min((i.score for i in line.interactions), default=1))
        if horizons and not offered.issuperset(horizons):
            listed = ", ".join(f"{horizon:g}" for horizon in sorted(offered))
            raise UsageError(f"choose horizons among those of {path}: {listed}")
        if _LOW_THRESHOLD < lowest < 1:
            log.warning(
                "%s has no score under %.2f; for a full mAP, run with --threshold 0", path, lowest
            )
        return self._score(self._look_up(path, runs), horizons or offered)

    def _look_up(
        self, path: Path, runs: dict[str, dict[float, Answer]]
    ) -> list[tuple[Clip, Moment, Answer]]:
        rate = usual_rate(map(sorted, runs.values()))
        thin = rate if rate and rate < (self._dataset.rate() or 0) else None
        names = SourceNames(runs, (clip.name for clip in self._dataset.clips))
        found, missed = [], []
        for clip in self._dataset.clips:
            name = names.find(clip.name)
            if len(runs) == len(self._dataset.clips) == 1 and "" in (clip.name, *runs):
                (name,) = runs
            if name is None:
                raise InputError(
                    f"{path} has no line that is plainly for {clip.name or 'the labels'} "
                    f"({clip.moments[0].place})"
                )
            run = runs[name]
            times = sorted(run)
            for moment in clip.keyframes(thin) if thin else clip.moments:
                row = bisect_left(times, moment.time)
                time = min(times[max(row - 1, 0) : row + 1], key=lambda t: abs(t - moment.time))
                if abs(time - moment.time) <= _SAME_TIME:
                    found.append((clip, moment, run[time]))
                else:
                    missed.append((clip, moment, self._answer((), ())))
        if not found:
            raise InputError(f"no line of {path} is at the time of a label; score with --model")
        if missed:
            log.warning(
                "%d labelled frames have no line in %s and count as missed; the first is %s",
                *(len(missed), path, missed[0][1].place),
            )
        return found + missed

    def _answer(self, entities: Sequence[Entity], said: _Said) -> Answer:
        by_horizon = defaultdict[float, list[tuple[int, str, int, float]]](list, {0.0: []})
        for horizon, interaction in said:
            by_horizon[horizon].append(interaction)
        return {h: self._terms.predicted(entities, own) for h, own in by_horizon.items()}

    def _score(
        self, answers: Iterable[tuple[Clip, Moment, Answer]], horizons: Collection[float]
    ) -> dict[float, Scores]:
        terms = self._terms
        if not self._dataset.timed:
            if 0 not in horizons:
                raise UsageError("these labels have no times, so only the horizon 0 can be scored")
            horizons = [0]
        scorers = {
            horizon: Scorer(terms.classes, terms.predicates, *self._settings)
            for horizon in sorted(horizons)
        }
        for clip, moment, answer in answers:
            for horizon, scorer in scorers.items():
                if later := clip.ahead(moment, horizon):
                    scorer.add(
                        answer.get(horizon) or answer[0].unsaid(), terms.truth(moment, later)
                    )
        if terms.unjudged:
            log.info("not in the labels, so not judged: %s", ", ".join(sorted(terms.unjudged)))
        return {horizon: scorer.scores() for horizon, scorer in scorers.items()}
