"""Putting a bundle together from a relation model, a detector and a gaze model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec.structs import replace

from hoiedge.bundles.bundle import Bundle
from hoiedge.bundles.manifest import DetectorSpec, GazeSpec, Graph, Manifest
from hoiedge.bundles.writer import BundleWriter, new_bundle
from hoiedge.core.arrays import Image
from hoiedge.errors import InputError
from hoiedge.results import PERSON
from hoiedge_export.detectors.pack import report_classes, write_detector
from hoiedge_export.detectors.wrapped import WrappedDetector

GAZE = "gaze"


class GazeModel(NamedTuple):
    write: Callable[[BundleWriter], Graph]
    """Stores it under the role `GAZE`."""
    origin: str = ""


@dataclass(frozen=True)
class Perception:
    """What a bundle sees with. What is left open comes from `base`, or is left out without one."""

    base: Bundle | None = None
    detector: WrappedDetector | None = None
    head_detector: WrappedDetector | None = None
    gaze: GazeModel | Literal["base"] | None = None
    bodies: bool = False
    """Whether the person network also runs on people whose heads are known."""

    def __post_init__(self) -> None:
        if self.detector and PERSON not in self.detector.labels:
            raise InputError(
                f"the detector has no class for people, only {', '.join(self.detector.labels)}; "
                "if one of these is, rename it to person with --detector-classes"
            )
        if self.head_detector and "head" not in self.head_detector.labels:
            raise InputError(
                f"the head detector has no class `head`, only "
                f"{', '.join(self.head_detector.labels)}; name its classes with --head-classes"
            )

    def gaze_spec(self, heads: DetectorSpec | None) -> GazeSpec | None:
        spec = (self.base and self.base.manifest.gaze) or GazeSpec(None)
        spec = replace(spec, always=self.bodies, head_detector=heads or spec.head_detector)
        if self.gaze != "base":
            spec = replace(spec, follower=GAZE if self.gaze else None, head_detector=heads)
            if not self.bodies and (heads or not self.gaze):
                spec = replace(spec, person=None, actions=())
        return spec if spec.roles else None


def assemble(
    writer: BundleWriter, model: Manifest, perception: Perception, calibration: Sequence[Image]
) -> None:
    """Finish a bundle with the relations of `model`, whose `graphs` are those written so far.

    Every other graph that the manifest names is copied from the base, with its credit. With frames
    to calibrate on, the user's detectors also get INT8 graphs.
    """
    base, graphs, credit = perception.base, dict(model.graphs), dict(model.provenance)

    def written(wrapped: WrappedDetector | None, role: str) -> DetectorSpec | None:
        if wrapped is None:
            return None
        spec, graphs[role] = write_detector(wrapped, writer, role, calibration)
        credit[role] = wrapped.origin
        return spec

    detector = written(perception.detector, "detector") or (base and base.manifest.detector)
    if detector:
        report_classes(detector.labels, model.relations)
    gaze = perception.gaze_spec(written(perception.head_detector, "head_detector"))
    if isinstance(own := perception.gaze, GazeModel):
        graphs[GAZE] = own.write(writer)
        credit |= {GAZE: own.origin} if own.origin else {}
    for role in (role for spec in (detector, gaze, model.relations) if spec for role in spec.roles):
        if base and role not in graphs:
            graphs[role] = writer.copy(base, role)
            credit |= {k: v for k, v in base.manifest.provenance.items() if k in (role, "terms")}
    writer.finish(replace(model, provenance=credit, detector=detector, gaze=gaze, graphs=graphs))


def export_base_with(
    perception: Perception,
    target: Path,
    calibration: Sequence[Image],
    own_phrases: bytes | None = None,
) -> None:
    """The base's own relation model behind the user's choices."""
    assert perception.base
    base = perception.base.manifest
    credit = {key: value for key, value in base.provenance.items() if key not in base.graphs}
    with new_bundle(target) as writer:
        phrases = writer.copy_phrases(perception.base, own_phrases)
        model = replace(base, provenance=credit, graphs={}, phrases=phrases)
        assemble(writer, model, perception, calibration)
