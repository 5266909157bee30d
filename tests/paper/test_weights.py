"""Where checkpoints come from, and what they may lack."""

import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
import torch
from torchvision.models import ResNet101_Weights

from hoiedge.errors import InputError
from hoiedge_export.paper import weights
from hoiedge_export.paper.chong import Chong
from hoiedge_export.paper.config import PUBLISHED_BACKBONE


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The file that a server of our own gives in place of torchvision's."""
    (file := tmp_path / "resnet101.pth").write_bytes(b"weights")
    monkeypatch.setenv("HOIEDGE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        url = f"http://127.0.0.1:{server.server_port}/{file.name}"
        monkeypatch.setattr(weights, "_RESNET101", (url, hashlib.sha256(b"weights").hexdigest()))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield file
        server.shutdown()


def test_the_pin_is_torchvisions_file():
    url, digest = weights._RESNET101
    assert url == ResNet101_Weights.IMAGENET1K_V1.url and url.endswith(f"-{digest[:8]}.pth")


def test_the_backbone_is_downloaded_once_and_only_if_its_hash_is_right(served):
    download = partial(weights.download_backbone, PUBLISHED_BACKBONE, "put it here")
    (path := download()).write_bytes(b"damaged")
    assert download().read_bytes() == b"weights"
    served.write_bytes(b"others")
    assert download().read_bytes() == b"weights"
    path.unlink()
    with pytest.raises(InputError, match=r"invalid hash.*put it here"):
        download()
    served.unlink()
    with pytest.raises(InputError, match=r"404.*put it here"):
        download()
    assert not list(path.parent.iterdir())


def test_chongs_checkpoint_may_lack_only_what_is_unused(tmp_path):
    with torch.device("meta"):
        model = Chong().eval()
        ran = set()
        for name, module in model.named_modules():
            module.register_forward_hook(lambda *_, name=name: ran.add(name))
        pictures = torch.zeros(1, 3, 224, 224)
        model(pictures, pictures, pictures[:, :1], torch.zeros(1, 4, 512, 7, 7))
    used = {
        name: torch.ones(1).expand(tensor.shape)  # which takes no room in the file
        for name, tensor in model.state_dict().items()
        if name.rpartition(".")[0] in ran and tensor.is_floating_point()
    }
    assert "layer1_face.1.bn_ds.weight" not in used
    torch.save({"model": used}, path := tmp_path / "gaze.pt")
    assert not any(tensor.is_meta for tensor in weights.load_gaze(path).state_dict().values())
    for name in "layer1_face.0.bn_ds.running_var", "convlstm_scene.weight_hh_l1":
        torch.save({"model": {k: v for k, v in used.items() if k != name}}, path)
        with pytest.raises(InputError, match=f"Missing.*{name}"):
            weights.load_gaze(path)
