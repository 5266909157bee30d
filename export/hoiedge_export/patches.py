"""Makes the weightless patch backbone that ships: `python -m hoiedge_export.patches`."""

import onnx
import timm
import torch
from torch import Tensor, nn

from hoiedge.bundles.hub import HubFile
from hoiedge.intent.patches import BACKBONE, SIDE, WEIGHTLESS
from hoiedge_export.layers import fold_batch_norms, normalise
from hoiedge_export.tracing import trace
from hoiedge_export.weightless import WeightStripper


class PatchBackbone(nn.Module):
    """BGR bytes [N, 64, 64, 3] to [N, 512]: the features at the centre, and their mean."""

    def __init__(self) -> None:
        super().__init__()
        net = timm.create_model("resnet18")
        net.load_state_dict(
            {k: torch.from_numpy(v) for k, v in HubFile(*BACKBONE).tensors().items()}
        )
        self.stages = nn.Sequential(
            net.conv1, net.bn1, net.act1, net.maxpool, net.layer1, net.layer2, net.layer3
        ).eval()

    def forward(self, patches: Tensor) -> Tensor:
        maps = self.stages(normalise(patches))
        return torch.cat([maps[:, :, 2, 2], maps.mean((2, 3))], 1)


def weightless_backbone() -> onnx.ModelProto:
    backbone = PatchBackbone()
    fold_batch_norms(backbone)
    example = torch.zeros(2, SIDE, SIDE, 3, dtype=torch.uint8)
    model = trace(backbone, {"patches": (example, ["count"])}, {"features": ["count"]})
    return WeightStripper(HubFile(*BACKBONE), model)(model)


if __name__ == "__main__":
    onnx.save(weightless_backbone(), WEIGHTLESS)
