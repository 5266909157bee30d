"""From the trained weights to the weightless bundle that ships in `hoiedge/starter`."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from hoiedge.bundles.bundle import Bundle
from hoiedge.bundles.manifest import (
    AppearanceSpec,
    GazeSpec,
    Graph,
    Manifest,
    PhraseSpec,
    Predictor,
    RelationSpec,
)
from hoiedge.bundles.starter import TEMPLATE
from hoiedge.bundles.writer import BundleWriter
from hoiedge.core.checks import MAX_ENTITIES
from hoiedge.phrases.bank import Bank
from hoiedge_export.starter import weights
from hoiedge_export.starter.detector import DETR, pack_detector
from hoiedge_export.starter.dino import DINO
from hoiedge_export.starter.person_graph import PersonGraph, pack_person
from hoiedge_export.starter.person_network import CROP, FEATURES
from hoiedge_export.starter.reach_network import HORIZONS, WINDOW
from hoiedge_export.starter.siglip import SIGLIP, SIZE, TEXT, WIDTH, pack_encoder

MAX_PAIRS = 512
THRESHOLD, EVENT_THRESHOLD = 0.5, 0.7
"""From the second, 85% of the verbs in JHMDB's training clips are true, in cross-validation."""
_PAIRS = {"pairs": (1, 32, MAX_PAIRS)}
_ENTITIES = {"entities": (1, 16, MAX_ENTITIES)}
_CROWD = {"people": (1, 4, MAX_PAIRS), **_ENTITIES}
_PROVENANCE = {
    "detector": f"{DETR.repository}@{DETR.revision}",
    "person": f"{DINO.repository}@{DINO.revision}, with a decoder trained on Stanford 40 Actions",
    "gaze": "weights fitted on GazeFollow and V-COCO",
    "encoder": f"{SIGLIP.repository}@{SIGLIP.revision}",
    "verbs": "trained on HICO-DET, V-COCO, Stanford 40 Actions and JHMDB",
    "anticipation": "trained on CAD-120",
    "terms": "trained on research data; check its terms before commercial use",
}


def pack(calibration: Path | None, bank: Bank | None = None) -> None:
    """Without a folder of pictures to calibrate on, the frozen networks stay as they are.

    So does the bank of phrases, unless one is given.
    """
    shipped = Bundle.open(TEMPLATE)
    with TemporaryDirectory() as folder:
        writer = BundleWriter(Path(folder))
        if calibration:
            detector, detector_graphs = pack_detector(writer, calibration)
            encoder = pack_encoder(writer)
        else:
            assert shipped.manifest.detector
            detector = shipped.manifest.detector
            detector_graphs = {role: writer.copy(shipped, role) for role in detector.roles}
            encoder = writer.copy(shipped, "encoder")
        actions, verbs, gaze = weights.actions(), weights.box_verbs(), weights.gaze()
        identifier, spatial = weights.identifier().to_onnx(), weights.spatial().to_onnx()
        temporal = weights.temporal().to_onnx()
        graphs = {
            **detector_graphs,
            "person": pack_person(
                writer, PersonGraph(weights.person(), weights.reid(), gaze.eye_shift)
            ),
            "gaze": Graph((writer.add("gaze", gaze.to_onnx()),), _CROWD, "people"),
            "encoder": encoder,
            "identifier": Graph((writer.add("identifier", identifier),), _PAIRS | _CROWD),
            "spatial": Graph((writer.add("spatial", spatial),), _PAIRS | _CROWD),
            "temporal": Graph((writer.add("temporal", temporal),), _PAIRS | _ENTITIES),
        }
        relations = RelationSpec(
            classes=verbs.classes,
            predicates=verbs.predicates,
            window=WINDOW,
            predictors=(Predictor((0, *HORIZONS), "spatial", "temporal"),),
            threshold=THRESHOLD,
            event_threshold=EVENT_THRESHOLD,
            max_pairs=MAX_PAIRS,
            general_class=True,
            appearance=AppearanceSpec("encoder", "identifier", SIZE, (WIDTH, FEATURES)),
        )
        if bank:
            phrases: PhraseSpec | None = PhraseSpec(TEXT, writer.store("bank", bank.to_bytes()))
        else:
            phrases = writer.copy_phrases(shipped)
        manifest = Manifest(
            name="starter",
            weights="trained",
            provenance=_PROVENANCE,
            keyframe_rate=2,
            detector=detector,
            gaze=GazeSpec("gaze", "person", actions, crop=CROP),
            phrases=phrases,
            relations=relations,
            graphs=graphs,
        )
        writer.finish(manifest)
        shutil.rmtree(TEMPLATE, ignore_errors=True)
        shutil.copytree(folder, TEMPLATE)
        TEMPLATE.chmod(0o755)
