import pytest

from tests.training.scenes import write_backbone, write_base, write_split


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenes")
    write_split(folder / "train.jsonl", clips=12, seconds=12, seed=0)
    write_split(folder / "test.jsonl", clips=6, seconds=12, seed=1)
    write_base(folder / "base")
    write_backbone(folder / "resnet.pth")
    return folder


@pytest.fixture(autouse=True)
def _own_feature_cache(scenes, monkeypatch):
    """The starter stays in the usual cache, so that it is not built again."""
    monkeypatch.setattr("hoiedge_export.training.features.cache_folder", lambda: scenes)
