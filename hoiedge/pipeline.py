"""The entry point of the Python API."""

from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

import cv2
import numpy as np

from hoiedge.backends.loader import Engines
from hoiedge.backends.select import open_backend
from hoiedge.bundles.bundle import Bundle
from hoiedge.bundles.starter import open_model
from hoiedge.core.arrays import Image
from hoiedge.detection.detector import Detector
from hoiedge.errors import BundleError, UsageError
from hoiedge.events import OnEvent
from hoiedge.gaze.stage import GazeModels
from hoiedge.intent.decoding import Recogniser
from hoiedge.intent.model import IntentModel
from hoiedge.intent.patches import Patches
from hoiedge.phrases.activities import ActivityModel
from hoiedge.phrases.bank import Bank
from hoiedge.phrases.examples import mean_example
from hoiedge.phrases.lexicon import Activities, checked_activities, checked_objects, with_phrases
from hoiedge.phrases.objects import ObjectModel
from hoiedge.relations.model import RelationModel
from hoiedge.relations.objects import AppearanceModels
from hoiedge.results import Result, Status
from hoiedge.settings import Settings, detector_rate_on, sized
from hoiedge.sources.examples import example_frames
from hoiedge.sources.runner import WAIT, Runner
from hoiedge.sources.source import Source, Sources, Tracks, as_sources
from hoiedge.stream import Models, Stream
from hoiedge.zones import Zone

if TYPE_CHECKING:
    from typing_extensions import Unpack


class RunOptions(TypedDict, total=False):
    """The keyword arguments of `Pipeline.turns`."""

    on_start: OnEvent
    on_end: OnEvent
    on_status: Callable[[str, Status], object] | None
    wait: float


class Pipeline:
    """A loaded model with its settings. It holds no video's state, so streams can share it.

    docs/api.md describes the settings; one left as None takes the model's own value.
    """

    def __init__(
        self,
        model: str | Path = "starter",
        device: str = "auto",
        *,
        activities: Activities | None = None,
        objects: Iterable[str] | None = None,
        classes: Iterable[str] | None = None,
        predicates: Iterable[str] | None = None,
        horizons: Iterable[float] | None = None,
        threshold: float | None = None,
        detector_rate: float | None = None,
        detector_size: tuple[int, int] | None = None,
        keyframe_rate: float | None = None,
        threads: int | None = None,
        precision: str | None = None,
        intent: str | Path | None = None,
        zones_only: bool = False,
        incremental: bool = True,
        exclude: Iterable[str] | None = None,
        zone_events: bool = False,
        intent_events: bool = False,
        add_tracks: bool = False,
        share: "Pipeline | None" = None,
        allow_seeded: bool = False,
    ) -> None:
        if intent_events and not intent:
            raise UsageError("intent events need an intent model")
        if threads is not None:
            if threads < 1:
                raise UsageError(f"threads must be at least 1, not {threads}")
            cv2.setNumThreads(threads)
        self.bundle: Bundle = share.bundle if share else open_model(model)
        manifest = self.bundle.manifest
        if manifest.weights == "seeded" and not allow_seeded:
            raise BundleError(
                f"{model} has random weights, which serve only for timing; export trained ones"
            )
        asked, named = checked_activities(activities), checked_objects(objects, self.bundle)
        examples = {phrase: given.files for phrase, given in asked.items() if given}
        self.lexicon = with_phrases(self.bundle, asked, named)
        backend = share.engines.backend if share else open_backend(device, threads, manifest)
        settings = Settings.resolve(
            manifest,
            backend.device,
            classes=classes,
            predicates=predicates,
            horizons=horizons,
            threshold=threshold,
            detector_rate=detector_rate,
            keyframe_rate=keyframe_rate,
            zones_only=zones_only,
            incremental=incremental,
            exclude=exclude,
            zone_events=zone_events,
            intent_events=intent_events,
            add_tracks=add_tracks,
            objects=[*self.lexicon.objects],
        )
        spec = sized(manifest.detector, detector_size)
        self.engines: Engines = share.engines if share else Engines(self.bundle, backend, precision)
        # Where `auto` had to move the detector off the GPU, its rate must be the CPU's.
        self.device = self.engines.slowest(spec.roles if spec else ())
        rate = detector_rate_on(self.device, detector_rate, settings.keyframe_rate)
        self.settings = replace(settings, detector_rate=rate, seeks_objects=bool(named))
        intent_model = IntentModel.load(Path(intent)) if intent else None
        self.models = Models(
            Detector.load(self.engines, spec) if spec else None,
            GazeModels.load(self.engines),
            RelationModel(self.engines, {0, *self.settings.horizons}, self.settings.tiled),
            Recogniser(intent_model, Patches(backend, eager=bool(intent_model.patch)))
            if intent_model
            else None,
            AppearanceModels.load(self.engines),
        )
        self._threads = threads
        if self.lexicon.activities or self.lexicon.objects:
            self._learn(examples)

    def _learn(self, examples: Mapping[str, list[Path]]) -> None:
        """Completes the lexicon with its examples, and the models with the lexicon."""
        models, lexicon, spec = self.models, self.lexicon, self.bundle.manifest.phrases
        assert spec and models.detector and models.appearance
        bank, encoder = Bank.load(self.bundle.path(spec.bank)), models.appearance.encoder
        for phrase, files in examples.items():
            mean = mean_example(phrase, example_frames(files), models.detector, encoder)
            lexicon.activities[phrase] = np.stack([lexicon.activities[phrase][0], mean])
        self.models = replace(
            models,
            activities=ActivityModel(bank, lexicon.activities) if lexicon.activities else None,
            objects=ObjectModel(bank, lexicon.objects, encoder) if lexicon.objects else None,
        )

    def stream(
        self,
        name: str = "stream",
        *,
        zones: Iterable[Zone] = (),
        on_start: OnEvent = None,
        on_end: OnEvent = None,
    ) -> Stream:
        """Fresh state for one camera or video, whose frames the caller pushes.

        `on_start` and `on_end` get each `Event`, from within `push`, `reset` or `close`.
        """
        return Stream(self.models, self.settings, name, zones, on_start, on_end)

    def run(
        self,
        source: Sources,
        tracks: Tracks = None,
        folder_rate: float | None = None,
        **options: "Unpack[RunOptions]",
    ) -> Generator[Result, None, None]:
        """One result per keyframe of one source or several, lazily. The options are `turns`'."""
        runner = self.turns(source, tracks, folder_rate, **options)
        with closing(runner.lazily()) as frames:
            yield from (result for _, result in frames if result.keyframe)
        runner.raise_failures()

    def frames(
        self,
        source: Sources,
        tracks: Tracks = None,
        folder_rate: float | None = None,
        **options: "Unpack[RunOptions]",
    ) -> Generator[tuple[Image, Result], None, None]:
        """As `run`, but for every frame, and with its picture.

        A source that fails does not stop the others: `InputError` is raised once they have ended.
        """
        runner = self.turns(source, tracks, folder_rate, **options)
        yield from runner
        runner.raise_failures()

    def turns(
        self,
        source: Sources,
        tracks: Tracks = None,
        folder_rate: float | None = None,
        *,
        on_start: OnEvent = None,
        on_end: OnEvent = None,
        on_status: Callable[[str, Status], object] | None = None,
        wait: float = WAIT,
        new_stream: Callable[[Source], Stream] | None = None,
    ) -> Runner:
        """As `frames`, but it has a `stop` for other threads, and only lists its `failures`.

        `on_status` gets a source's name and each change of its state; without it, outages are
        logged. If no source works after `wait` seconds, those that never have are given up.
        `new_stream` makes each source's stream, with its callbacks, in place of `stream`.
        """
        sources = as_sources(source, tracks)
        for one in () if new_stream else sources:
            one.check_tracks(self.settings)
        return Runner(
            sources,
            new_stream
            or (
                lambda one: self.stream(one.name, zones=one.zones, on_start=on_start, on_end=on_end)
            ),
            on_status,
            folder_rate,
            self._threads,
            wait,
            overlap=self.device != "cpu",
        )
