"""From the trained weights to the weightless bundle that ships in `hoiedge/starter`."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from hoiedge.bundles.bundle import Bundle
from hoiedge.bundles.manifest import GazeSpec, Graph, Manifest, Predictor, RelationSpec
from hoiedge.bundles.starter import TEMPLATE
from hoiedge.bundles.writer import BundleWriter
from hoiedge.core.checks import MAX_ENTITIES
from hoiedge_export.starter import weights
from hoiedge_export.starter.detector import DETR, pack_detector
from hoiedge_export.starter.dino import DINO
from hoiedge_export.starter.person_graph import PersonGraph, pack_person
from hoiedge_export.starter.reach_network import HORIZONS, WINDOW
from hoiedge_export.starter.relation_graphs import THRESHOLD, Spatial, Temporal

MAX_PAIRS = 512
_PAIRS = {"pairs": (1, 32, MAX_PAIRS)}
_ENTITIES = {"entities": (1, 16, MAX_ENTITIES)}
_CROWD = {"people": (1, 4, MAX_PAIRS), **_ENTITIES}
_PROVENANCE = {
    "detector": f"{DETR.repository}@{DETR.revision}",
    "person": f"{DINO.repository}@{DINO.revision}, with a head trained on Stanford 40 Actions",
    "gaze": "weights fitted on GazeFollow",
    "verbs": "trained on HICO-DET and V-COCO",
    "anticipation": "trained on CAD-120",
    "terms": "trained on research data; check its terms before commercial use",
}


def pack(calibration: Path | None) -> None:
    """Without a folder of pictures to calibrate on, the detector stays as it is."""
    with TemporaryDirectory() as folder:
        writer = BundleWriter(Path(folder))
        if calibration:
            detector, detector_graph = pack_detector(writer, calibration)
        else:
            shipped = Bundle.open(TEMPLATE)
            assert shipped.manifest.detector
            detector, detector_graph = shipped.manifest.detector, writer.copy(shipped, "detector")
        actions, verbs, gaze = weights.actions(), weights.box_verbs(), weights.gaze()
        spatial = Spatial(verbs, weights.watch(), actions).to_onnx()
        temporal = Temporal(weights.reach(), verbs).to_onnx()
        graphs = {
            "detector": detector_graph,
            "person": pack_person(writer, PersonGraph(weights.person(), gaze.eye_shift)),
            "gaze": Graph((writer.add("gaze", gaze.to_onnx()),), _CROWD, "people"),
            "spatial": Graph((writer.add("spatial", spatial),), _PAIRS | _CROWD),
            "temporal": Graph((writer.add("temporal", temporal),), _PAIRS | _ENTITIES),
        }
        relations = RelationSpec(
            classes=verbs.classes,
            predicates=verbs.predicates,
            window=WINDOW,
            predictors=(Predictor((0, *HORIZONS), "spatial", "temporal"),),
            threshold=THRESHOLD,
            max_pairs=MAX_PAIRS,
        )
        manifest = Manifest(
            name="starter",
            weights="trained",
            provenance=_PROVENANCE,
            keyframe_rate=2,
            detector=detector,
            gaze=GazeSpec("gaze", "person", actions),
            relations=relations,
            graphs=graphs,
        )
        writer.finish(manifest)
        shutil.rmtree(TEMPLATE, ignore_errors=True)
        shutil.copytree(folder, TEMPLATE)
        TEMPLATE.chmod(0o755)
