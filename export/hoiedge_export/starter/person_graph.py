"""The person network as one graph: DINOv2's first blocks, then our decoder."""

import onnx
import torch
from torch import Tensor, nn

from hoiedge.bundles.manifest import Graph
from hoiedge.bundles.writer import BundleWriter
from hoiedge.gaze.body import EYES, OUTPUTS
from hoiedge_export.precision import to_dynamic_int8
from hoiedge_export.starter.dino import DINO, Dino
from hoiedge_export.starter.frozen import write_frozen
from hoiedge_export.starter.gaze_graph import shifted_eyes
from hoiedge_export.starter.person_network import BLOCKS, CROP, PersonDecoder
from hoiedge_export.starter.reid_network import BLOCK, ReidNetwork, pooled
from hoiedge_export.tracing import trace

PEOPLE = {"people": (1, 4, 64)}


class PersonGraph(nn.Module):
    def __init__(self, decoder: PersonDecoder, reid: ReidNetwork, eye_shift: Tensor) -> None:
        super().__init__()
        self._eye_shift = eye_shift
        self.dino, self.decoder, self.reid = Dino(BLOCKS, CROP.size), decoder, reid

    def forward(self, crops: Tensor, crop_boxes: Tensor) -> tuple[Tensor, ...]:
        tokens = self.dino.blocks(crops)
        estimate = self.decoder(tokens[-1], crop_boxes)
        points, head_sizes = estimate.points(), estimate.log_head_size.exp()
        head = head_sizes[:, None] * torch.tensor([CROP.size[1] / CROP.size[0], 1])
        eyes = shifted_eyes(points[:, EYES], head, estimate.direction, self._eye_shift)
        points = torch.cat([points[:, :EYES], eyes[:, None], points[:, EYES + 1 :]], 1)
        visible = estimate.visible_logits.sigmoid()
        return (
            torch.cat([points, visible[..., None]], 2),
            head_sizes,
            estimate.direction,
            estimate.skeleton,
            estimate.action_logits.softmax(1),
            estimate.features,
            self.reid(pooled(tokens[BLOCK - 1], points, self.decoder.cells), visible),
        )

    def to_onnx(self) -> onnx.ModelProto:
        example = torch.zeros(2, *CROP.size[::-1], 3, dtype=torch.uint8)
        inputs = {"crops": (example, ["people"]), "crop_boxes": (torch.rand(2, 4), ["people"])}
        outputs = {name: ["people"] for name in (*OUTPUTS, "features", "appearances")}
        # Folding would blend the hub's tensors into constants that could not be taken out again.
        return trace(self, inputs, outputs, fold_constants=False)


def quantised(fp32: onnx.ModelProto) -> onnx.ModelProto:
    """DINOv2's products in INT8; the decoder is small and stays exact."""
    weights = {tensor.name for tensor in fp32.graph.initializer if "encoder_layer" in tensor.name}
    return to_dynamic_int8(fp32, [n.name for n in fp32.graph.node if weights.intersection(n.input)])


def pack_person(writer: BundleWriter, network: PersonGraph) -> Graph:
    fp32 = network.to_onnx()
    return Graph(write_frozen(writer, "person", DINO, fp32, quantised(fp32)), PEOPLE, "people")
