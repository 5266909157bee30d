"""The person network as one graph: DINOv2's first blocks, then our head."""

import onnx
import torch
from torch import Tensor, nn

from hoiedge.bundles.manifest import Graph
from hoiedge.bundles.writer import BundleWriter
from hoiedge.gaze.body import OUTPUTS
from hoiedge.gaze.crops import CROP_SIZE
from hoiedge_export.precision import to_dynamic_int8, to_fp16
from hoiedge_export.starter.dino import DINO, Dino
from hoiedge_export.starter.gaze_graph import shifted_eyes
from hoiedge_export.starter.person_network import BLOCKS, PersonHead
from hoiedge_export.tracing import trace
from hoiedge_export.weightless import WeightStripper

PEOPLE = {"people": (1, 4, 64)}


class PersonGraph(nn.Module):
    def __init__(self, head: PersonHead, eye_shift: Tensor) -> None:
        super().__init__()
        self._eye_shift = eye_shift
        self.dino, self.head = Dino(BLOCKS, CROP_SIZE), head

    def forward(self, crops: Tensor, crop_boxes: Tensor) -> tuple[Tensor, ...]:
        estimate = self.head(self.dino(crops), crop_boxes)
        points, head_sizes = estimate.points(), estimate.log_head_size.exp()
        head = head_sizes[:, None] * torch.tensor([CROP_SIZE[1] / CROP_SIZE[0], 1])
        eyes = shifted_eyes(points[:, -1], head, estimate.direction, self._eye_shift)
        points = torch.cat([points[:, :-1], eyes[:, None]], 1)
        return (
            torch.cat([points, estimate.visible_logits.sigmoid()[..., None]], 2),
            head_sizes,
            estimate.direction,
            estimate.skeleton,
            estimate.action_logits.softmax(1),
        )

    def to_onnx(self) -> onnx.ModelProto:
        example = torch.zeros(2, *CROP_SIZE[::-1], 3, dtype=torch.uint8)
        inputs = {"crops": (example, ["people"]), "crop_boxes": (torch.rand(2, 4), ["people"])}
        outputs = {name: ["people"] for name in OUTPUTS}
        # Folding would blend the hub's tensors into constants that could not be taken out again.
        return trace(self, inputs, outputs, fold_constants=False)


def quantised(fp32: onnx.ModelProto) -> onnx.ModelProto:
    """DINOv2's products in INT8; the head is small and stays exact."""
    weights = {tensor.name for tensor in fp32.graph.initializer if "encoder_layer" in tensor.name}
    return to_dynamic_int8(fp32, [n.name for n in fp32.graph.node if weights.intersection(n.input)])


def pack_person(writer: BundleWriter, network: PersonGraph) -> Graph:
    fp32 = network.to_onnx()
    strip = WeightStripper(DINO, fp32)
    variants = (
        writer.add("person", strip(quantised(fp32)), "int8", ("cpu",)),
        writer.add("person", strip(to_fp16(fp32)), "fp16"),
        writer.add("person", strip(fp32)),
    )
    return Graph(variants, PEOPLE, batch="people")
