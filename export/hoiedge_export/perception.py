"""What a bundle sees with: its detector, its head detector and its gaze model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from hoiedge.bundles.bundle import Bundle
from hoiedge.bundles.manifest import DetectorSpec, GazeSpec, Graph
from hoiedge.bundles.writer import BundleWriter, new_bundle
from hoiedge.core.arrays import Image
from hoiedge.errors import InputError
from hoiedge_export.detectors.candidate import Candidate
from hoiedge_export.detectors.pack import report_classes, write_detector

GAZE = "gaze"
"""The role of a gaze model that is not the starter's."""
Follower = Callable[[BundleWriter], Graph] | Graph | Literal["starter"] | None
"""A function that writes a gaze graph in that role, one already written, the starter's, or none."""


@dataclass(frozen=True)
class Written:
    detector: DetectorSpec | None = None
    gaze: GazeSpec | None = None
    graphs: dict[str, Graph] = field(default_factory=dict)
    provenance: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Perception:
    """The user's choices. What they left open comes from `starter`."""

    starter: Bundle
    detector: Candidate | None = None
    head_detector: Candidate | None = None
    follower: Follower = "starter"
    calibration: Sequence[Image] = ()
    """Frames from which the user's detectors also get INT8 graphs."""
    provenance: Mapping[str, str] = field(default_factory=dict)
    """Where each of the user's choices came from, by role."""

    def __post_init__(self) -> None:
        if self.head_detector and "head" not in self.head_detector.labels:
            raise InputError(
                f"the head detector has no class `head`, only "
                f"{', '.join(self.head_detector.labels)}; name its classes with --head-classes"
            )

    def write(self, writer: BundleWriter, classes: Sequence[str], bodies: bool) -> Written:
        """`bodies` says that the relation model reads the person network's hands and actions."""
        base, graphs = self.starter.manifest, dict[str, Graph]()
        assert base.detector and base.gaze and base.gaze.follower and base.gaze.person
        credit = dict(self.provenance)

        def copied(role: str) -> str:
            graphs[role] = writer.copy(self.starter, role)
            credit.update({k: v for k, v in base.provenance.items() if k in (role, "terms")})
            return role

        def written(candidate: Candidate, role: str) -> DetectorSpec:
            spec, graphs[role] = write_detector(candidate, writer, role, self.calibration)
            return spec

        report_classes((self.detector or base.detector).labels, classes)
        detector = written(self.detector, "detector") if self.detector else base.detector
        if not self.detector:
            copied(detector.graph)
        heads = written(self.head_detector, "head_detector") if self.head_detector else None
        follower = None
        if self.follower == "starter":
            follower = copied(base.gaze.follower)
        elif self.follower:
            follower = GAZE
            graphs[GAZE] = self.follower(writer) if callable(self.follower) else self.follower
        needs_person = bodies or self.follower == "starter" or (follower and not heads)
        gaze = replace(
            base.gaze,
            follower=follower,
            person=copied(base.gaze.person) if needs_person else None,
            actions=base.gaze.actions if needs_person else (),
            always=bodies,
            head_detector=heads,
        )
        return Written(detector, gaze if follower or heads or bodies else None, graphs, credit)


def export_starter_with(perception: Perception, target: Path) -> None:
    """The starter's relation model behind the user's choices."""
    base = perception.starter.manifest
    roles = base.relations.roles
    with new_bundle(target) as writer:
        seen = perception.write(writer, base.relations.classes, bodies=True)
        graphs = seen.graphs | {role: writer.copy(perception.starter, role) for role in roles}
        dropped = base.graphs.keys() - graphs.keys()
        kept = {key: value for key, value in base.provenance.items() if key not in dropped}
        writer.finish(
            replace(
                base,
                provenance=kept | seen.provenance,
                detector=seen.detector,
                gaze=seen.gaze,
                graphs=graphs,
            )
        )
