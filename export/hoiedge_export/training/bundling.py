"""From trained transformers to a bundle, with the detector and the gaze of another."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from hoiedge.bundles.bundle import Bundle
from hoiedge.bundles.manifest import DEVICES
from hoiedge.bundles.writer import new_bundle
from hoiedge.core.arrays import Image
from hoiedge_export.detectors.candidate import Candidate
from hoiedge_export.detectors.pack import match_classes, report_classes, write_detector
from hoiedge_export.paper.export import export_paper
from hoiedge_export.paper.weights import Weights
from hoiedge_export.training.recipe import Recipe

log = logging.getLogger("hoiedge.train")


@dataclass(frozen=True)
class Packing:
    target: Path
    base: Bundle
    detector: Candidate | None = None
    """In place of the base's."""
    detector_origin: str = ""
    precisions: Collection[str] = ("fp32", "fp16")

    def check(self, classes: Sequence[str]) -> None:
        """Say, before the long work starts, what the bundle will not be able to find."""
        if self.detector:
            report_classes(self.detector.labels, classes)
            return
        spec = self.base.manifest.detector
        if unreached := match_classes(spec.labels if spec else (), classes)[1]:
            log.warning(
                "the detector of %s does not find %s: run the model with --tracks, "
                "or train with --detector",
                *(self.base.manifest.name, ", ".join(unreached)),
            )

    def write(self, weights: Weights, recipe: Recipe, calibration: Sequence[Image]) -> None:
        base = self.base.manifest
        with new_bundle(self.target) as writer:
            export_paper(
                weights, writer.folder, None, calibration, self.precisions, DEVICES, log.debug
            )
            own = Bundle.open(writer.folder).manifest
            roles = list(base.gaze.roles) if recipe.gaze and base.gaze else []
            graphs, detector = {}, base.detector
            if self.detector:
                detector, graph = write_detector(self.detector, writer, calibration=calibration)
                graphs[detector.graph] = graph
            elif detector:
                roles.append(detector.graph)
            graphs |= {role: writer.copy(self.base, role) for role in roles}
            credit = {k: v for k, v in base.provenance.items() if k in (*roles, "terms")}
            if self.detector:
                credit["detector"] = self.detector_origin
            writer.finish(
                replace(
                    own,
                    name=self.target.resolve().name,
                    provenance=own.provenance | credit,
                    keyframe_rate=recipe.keyframe_rate,
                    detector=detector,
                    gaze=base.gaze if recipe.gaze else None,
                    graphs=graphs | own.graphs,
                )
            )
