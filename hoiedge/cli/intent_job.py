"""The work behind `hoiedge intent`."""

import logging
from collections.abc import Sequence
from contextlib import closing
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hoiedge.backends.select import open_backend
from hoiedge.cli.intent_inputs import find_sources, labels_path, load, load_labelled
from hoiedge.errors import UsageError
from hoiedge.intent.decoding import Decision, Recogniser
from hoiedge.intent.fitting.episodes import Episode, episodes_of
from hoiedge.intent.fitting.fit import fit
from hoiedge.intent.fitting.scoring import IntentScores, leave_subjects_out
from hoiedge.intent.model import IntentModel
from hoiedge.intent.patches import Patches
from hoiedge.intent.recording import FRAMES, HEADER
from hoiedge.intent.terms import TERMS
from hoiedge.outputs.charts import Bar, write_timeline
from hoiedge.outputs.kinds import INTENT_LINES, INTENT_MODEL, TIMELINE, Kind
from hoiedge.outputs.paths import STDOUT, check_outputs
from hoiedge.outputs.rows import JsonLinesWriter

if TYPE_CHECKING:
    from hoiedge.pipeline import Pipeline

log = logging.getLogger(__name__)


class IntentJob:
    """Sources, and the means to read them. The video pipeline is loaded only for a video."""

    def __init__(
        self, paths: Sequence[Path], bundle: str, device: str, keyframe_rate: float | None
    ) -> None:
        self._sources = find_sources(paths)
        self._bundle, self._device, self._keyframe_rate = bundle, device, keyframe_rate
        self._describe = Patches(open_backend(device))

    @cached_property
    def _pipeline(self) -> "Pipeline":
        from hoiedge.pipeline import Pipeline

        return Pipeline(self._bundle, self._device, keyframe_rate=self._keyframe_rate)

    def fit(self, output: Path, patches: bool, overwrite: bool) -> None:
        if output == STDOUT:
            raise UsageError("a model goes to a file; name one, such as --output kitchen.json")
        self._check([(output, INTENT_MODEL)], overwrite)
        model = self._train(self._episodes(), patches).model
        model.save(output)
        print(f"{output}: {len(model.tasks)} tasks, {len(model.intentions)} intentions")
        print(f"terms: {', '.join(model.terms)}")
        if missing := [term for term in TERMS if term not in model.terms]:
            print(f"left out, for lack of inputs or labels: {', '.join(missing)}")

    def run(
        self, model: Path, lag: float, output: Path | None, timeline: Path | None, overwrite: bool
    ) -> None:
        if len(self._sources) > 1:
            raise UsageError(f"name one recording or video, not {len(self._sources)}")
        if timeline and timeline.suffix.lower() != ".png":
            raise UsageError(f"the timeline is a PNG picture; name it so, not {timeline}")
        outputs = (output, INTENT_LINES), (timeline, TIMELINE)
        self._check([(path, kind) for path, kind in outputs if path], overwrite, model)
        recogniser = Recogniser(IntentModel.load(model), self._describe)
        recording, _ = load(self._sources[0], lambda: self._pipeline)
        decisions = list(recogniser.run(recording.frames, lag))
        if output:
            with closing(JsonLinesWriter(output)) as writer:
                for time, intent in decisions:
                    writer.write({"time": round(time, 4), "intent": intent and intent.to_dict()})
        if output != STDOUT:
            _summarise(decisions)
        if timeline:
            _draw(timeline, decisions)

    def score(self, model: Path | None, patches: bool, ablate: bool) -> dict[str, dict[str, float]]:
        scores = IntentScores(ablate)
        if model:
            scores.add(Recogniser(IntentModel.load(model), self._describe), self._episodes())
        else:
            leave_subjects_out(self._episodes(), lambda rest: self._train(rest, patches), scores)
        return scores.table()

    def _episodes(self) -> list[Episode]:
        return episodes_of(load_labelled(self._sources, lambda: self._pipeline))

    def _train(self, episodes: list[Episode], patches: bool) -> Recogniser:
        log.info("fitting to %d frames", sum(len(episode.frames) for episode in episodes))
        return Recogniser(fit(episodes, self._describe if patches else None), self._describe)

    def _check(self, outputs: Sequence[tuple[Path, Kind]], overwrite: bool, *inputs: Path) -> None:
        parts = (p for s in self._sources for p in (s, labels_path(s), s / HEADER, s / FRAMES))
        check_outputs(outputs, [*inputs, *parts], overwrite)


def _draw(path: Path, decisions: Sequence[Decision]) -> None:
    """A lane per intention, and a lane per task with its confidence."""
    times = np.array([time for time, _ in decisions])
    edges = np.append(times, times[-1] + (np.median(np.diff(times)) if len(times) > 1 else 1))
    seen = [(edges[k], edges[k + 1], one) for k, (_, one) in enumerate(decisions) if one]
    bars = [Bar(one.intention, start, end, 1) for start, end, one in seen]
    bars += [Bar(f"task: {one.task}", start, end, one.confidence) for start, end, one in seen]
    write_timeline(path, bars, edges[0], edges[-1])


def _summarise(decisions: Sequence[Decision]) -> None:
    """A line for each stretch of one intention, as it stood at the stretch's end."""
    for _, run in groupby(decisions, lambda pair: pair[1] and (pair[1].intention, pair[1].task)):
        stretch = list(run)
        (start, _), (end, intent) = stretch[0], stretch[-1]
        print(f"{start:8.2f} to {end:7.2f} s  {intent or 'nobody, or none of these tasks'}")
    intents = [intent for _, intent in decisions if intent]
    if unused := [t for t in TERMS if intents and all(t in intent.left_out for intent in intents)]:
        print(f"terms left out throughout: {', '.join(unused)}")
