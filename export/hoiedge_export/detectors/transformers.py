"""An object detector from the `transformers` library."""

import copy
from collections.abc import Mapping

import onnx
import torch
import transformers
from torch import Tensor, nn

from hoiedge.arrays import Array
from hoiedge.labels import tidy
from hoiedge_export.layers import fold_batch_norms, normalise
from hoiedge_export.tracing import trace

OUTPUTS = ("boxes", "scores", "classes")
# Numbers that COCO never labelled, so that nothing is known behind their names.
_COCO_GAPS = {0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83}


class TransformersDetector(nn.Module):
    """BGR bytes [1, H, W, 3] in; each query's box (xyxy fractions), best score and class out."""

    def __init__(
        self, name: str, revision: str | None = None, attention: str | None = None
    ) -> None:
        super().__init__()
        transformers.logging.set_verbosity_error()
        self.model = transformers.AutoModelForObjectDetection.from_pretrained(
            name, revision=revision, attn_implementation=attention, use_safetensors=True
        )
        names = self.model.config.id2label
        coco = len(names) == 91 and names[90] == "toothbrush"
        self._real = [k for k in sorted(names) if not (coco and k in _COCO_GAPS)]
        self.labels = tuple(tidy(names[k]) for k in self._real)
        self.eval()

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        outputs = self.model(pixel_values=normalise(image))
        scores, classes = outputs.logits[0].softmax(-1)[:, self._real].max(-1)
        centre, size = outputs.pred_boxes[0].split(2, -1)
        return torch.cat([centre - size / 2, centre + size / 2], -1), scores, classes

    def to_onnx(self) -> onnx.ModelProto:
        folded = copy.deepcopy(self)
        fold_batch_norms(folded)
        example = torch.zeros(1, 480, 640, 3, dtype=torch.uint8)
        inputs = {"image": (example, (None, "height", "width"))}
        return trace(folded, inputs, dict.fromkeys(OUTPUTS, ()))


class TorchEngine:
    """The detector in eager PyTorch behind the engine interface, as a baseline."""

    inputs: tuple[str, ...] = ("image",)
    outputs: tuple[str, ...] = OUTPUTS

    def __init__(self, detector: TransformersDetector, device: str = "cpu") -> None:
        self._detector = detector.to(device)
        self._device = device

    @torch.inference_mode()
    def run(self, offered: Mapping[str, Array]) -> dict[str, Array]:
        values = self._detector(torch.from_numpy(offered["image"]).to(self._device))
        return {name: value.cpu().numpy() for name, value in zip(OUTPUTS, values, strict=True)}
