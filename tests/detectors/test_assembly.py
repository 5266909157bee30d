"""Which graphs and credits a bundle takes from its base."""

import pytest

from hoiedge.bundles.bundle import Bundle
from hoiedge.bundles.manifest import (
    DetectorSpec,
    GazeSpec,
    Graph,
    Manifest,
    Predictor,
    RelationSpec,
    Resize,
)
from hoiedge.bundles.writer import new_bundle
from hoiedge_export.assembly import GazeModel, Perception, export_base_with
from tests.backends.graphs import parse

ROLES = "finder", "eyes", "body", "heads", "pixels", "spatial", "temporal"


def write(writer, role):
    return Graph((writer.add(role, parse(f"{role} (float x) => (float y) {{ y = Neg(x) }}")),))


@pytest.fixture
def base(tmp_path):
    def detector(role, label):
        return DetectorSpec(role, (label,), Resize("fit", (64, 64)), 0.1, 0.5)

    predictor = Predictor((0,), "spatial", "temporal")
    with new_bundle(tmp_path / "base") as writer:
        manifest = Manifest(
            name="base",
            weights="trained",
            provenance={name: f"the base's {name}" for name in (*ROLES, "terms")},
            keyframe_rate=1,
            detector=detector("finder", "person"),
            gaze=GazeSpec("eyes", "body", head_detector=detector("heads", "head")),
            relations=RelationSpec(("person",), ("hold",), 1, 0.5, 1, (predictor,), ("pixels",)),
            graphs={role: write(writer, role) for role in ROLES},
        )
        writer.finish(manifest)
    return Bundle.open(tmp_path / "base")


OWN = GazeModel(lambda writer: write(writer, "gaze"), "my own")


@pytest.mark.parametrize(
    ("gaze", "bodies", "kept"),
    [
        ("base", False, {"eyes", "body", "heads"}),
        (None, True, {"body"}),
        (None, False, set()),
        (OWN, False, {"gaze", "body"}),
    ],
)
def test_a_bundle_has_the_graphs_and_credits_of_what_it_names(base, tmp_path, gaze, bodies, kept):
    export_base_with(Perception(base, gaze=gaze, bodies=bodies), tmp_path / "new", ())
    new, roles = Bundle.open(tmp_path / "new"), {"finder", "pixels", "spatial", "temporal", *kept}
    assert {path.name.split(".")[0] for path in new.folder.glob("*.onnx")} == roles
    assert {role for role in new.manifest.graphs if new.path(new.variant(role, "cpu"))} == roles
    assert new.manifest.provenance == {
        name: "my own" if name == "gaze" else f"the base's {name}" for name in (*roles, "terms")
    }
    assert set(new.manifest.gaze.roles if new.manifest.gaze else ()) == kept
