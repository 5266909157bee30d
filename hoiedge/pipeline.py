"""The entry point of the Python API."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from pathlib import Path

import cv2

from hoiedge.arrays import Image
from hoiedge.backends.loader import Engines
from hoiedge.backends.select import open_backend
from hoiedge.bundles.starter import open_model
from hoiedge.detection.detector import Detector
from hoiedge.errors import BundleError, UsageError
from hoiedge.gaze.stage import GazeModels
from hoiedge.intent.decoding import Recogniser
from hoiedge.intent.model import IntentModel
from hoiedge.intent.patches import Patches
from hoiedge.relations.model import RelationModel
from hoiedge.results import Result
from hoiedge.settings import Settings, rate
from hoiedge.stream import Models, Stream
from hoiedge.tracking.given import GivenTracks, read_tracks
from hoiedge.video.prefetch import prefetched
from hoiedge.video.sources import FOLDER_RATE, read_frames


class Pipeline:
    """A loaded model with its settings. It holds no video's state, so streams can share it.

    docs/api.md describes the settings; one left as None takes the model's own value.
    """

    def __init__(
        self,
        model: str | Path = "starter",
        device: str = "auto",
        *,
        classes: Iterable[str] | None = None,
        predicates: Iterable[str] | None = None,
        horizons: Iterable[float] | None = None,
        threshold: float | None = None,
        detector_rate: float | None = None,
        keyframe_rate: float | None = None,
        threads: int | None = None,
        precision: str | None = None,
        intent: str | Path | None = None,
        allow_seeded: bool = False,
    ) -> None:
        if threads is not None:
            if threads < 1:
                raise UsageError(f"threads must be at least 1, not {threads}")
            cv2.setNumThreads(threads)
        backend = open_backend(device, threads)
        self.device = backend.device
        self.bundle = open_model(model)
        manifest = self.bundle.manifest
        if manifest.weights == "seeded" and not allow_seeded:
            raise BundleError(
                f"{model} has seeded weights, which serve only for timing; export trained ones"
            )
        self.settings = Settings.resolve(
            manifest,
            self.device,
            classes,
            predicates,
            horizons,
            threshold,
            detector_rate,
            keyframe_rate,
        )
        self.engines = Engines(self.bundle, backend, precision)
        spec = manifest.detector
        self.models = Models(
            Detector(self.engines[spec.graph], spec) if spec else None,
            GazeModels.load(self.engines),
            RelationModel(self.engines, self.settings.horizons),
            Recogniser(IntentModel.load(Path(intent)), Patches(backend)) if intent else None,
        )
        self._threads = threads

    def stream(self, name: str = "stream") -> Stream:
        """Fresh state for one camera or video, whose frames the caller pushes."""
        return Stream(self.models, self.settings, name)

    def run(
        self,
        source: str | Path,
        tracks: str | Path | GivenTracks | None = None,
        folder_rate: float | None = None,
    ) -> Iterator[Result]:
        """One result per keyframe of a video, an image or a folder of frames, lazily."""
        with closing(self.frames(source, tracks, folder_rate)) as frames:
            yield from (result for _, result in frames if result.keyframe)

    def frames(
        self,
        source: str | Path,
        tracks: str | Path | GivenTracks | None = None,
        folder_rate: float | None = None,
    ) -> Generator[tuple[Image, Result], None, None]:
        """As `run`, but for every frame, and with its picture."""
        given = read_tracks(Path(tracks), str(source)) if isinstance(tracks, str | Path) else tracks
        stream = self.stream(str(source))
        decoded = read_frames(source, self._threads, rate("folder", folder_rate, FOLDER_RATE))
        with closing(prefetched(decoded)) as frames:
            for frame in frames:
                entities = given.at(frame) if given else None
                yield frame.image, stream.push(frame.image, frame.time, entities)
