import numpy as np
import pytest

from hoiedge.backends.select import open_backend
from hoiedge.intent.frames import Frame
from hoiedge.intent.patches import BACKBONE, Patches


def test_the_shipped_graph_equals_timm_on_the_same_squares():
    timm, torch = pytest.importorskip("timm"), pytest.importorskip("torch")
    image = np.random.default_rng(0).integers(0, 256, (500, 768, 3), np.uint8)
    # Coordinates are of a picture twice as large as the one stored.
    frame = Frame(0, size=(1536, 1000), color=lambda: image)
    found = Patches(open_backend("cpu", 1))(frame, np.array([[263.5, 463.5], [-50, 5000]]))
    square = torch.from_numpy(image[200:264, 100:164, ::-1] / 255).float()
    standard = (square - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
    name = f"hf-hub:{BACKBONE[0]}@{BACKBONE[1]}"
    network = timm.create_model(name, pretrained=True, features_only=True).eval()
    with torch.no_grad():
        maps = network(standard.permute(2, 0, 1)[None])[3][0].numpy()
    assert found[0] == pytest.approx(np.append(maps[:, 2, 2], maps.mean((1, 2))), abs=1e-3)
    assert np.isfinite(found[1]).all()
