"""An object detector from the `transformers` library."""

import copy
from collections.abc import Mapping, Sequence

import onnx
import torch
import transformers
from torch import Tensor, nn

from hoiedge.backends.onnx_runtime import CpuEngine
from hoiedge.backends.verify import allowed, difference, picture
from hoiedge.bundles.manifest import Resize
from hoiedge.core.arrays import Array
from hoiedge.core.labels import tidy
from hoiedge.detection.detector import prepare
from hoiedge.errors import InputError, UsageError
from hoiedge_export.detectors.detr import without_padding_mask
from hoiedge_export.detectors.wrapped import OUTPUTS, Size, WrappedDetector
from hoiedge_export.foreign import folded
from hoiedge_export.layers import fold_batch_norms, normalise
from hoiedge_export.tracing import trace

# Numbers that COCO never labelled, so that nothing is known behind their names.
_COCO_GAPS = {0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83}


class TransformersDetector(nn.Module):
    """BGR bytes [1, H, W, 3] in; boxes (xyxy fractions), scores and classes out."""

    def __init__(
        self, name: str, revision: str | None = None, attention: str | None = None
    ) -> None:
        super().__init__()
        transformers.logging.set_verbosity_error()
        self.model, loading = transformers.AutoModelForObjectDetection.from_pretrained(
            name,
            revision=revision,
            attn_implementation=attention,
            use_safetensors=True,
            dtype=torch.float32,
            output_loading_info=True,
        )
        if missing := sorted(loading["missing_keys"]):
            raise InputError(f"{name} has no weights for {missing[0]}; bring a trained detector")
        self.processor = transformers.AutoImageProcessor.from_pretrained(name, revision=revision)
        settings = self.processor
        # `normalise` starts from values in 0..1.
        unit = 255 * (settings.rescale_factor if settings.do_rescale else 1)
        mean, deviation = settings.image_mean, settings.image_std
        self._mean = [m / unit for m in mean] if settings.do_normalize else [0.0] * 3
        self._deviation = [d / unit for d in (deviation if settings.do_normalize else [1.0] * 3)]
        names = self.model.config.id2label
        coco = len(names) == 91 and names[90] == "toothbrush"
        self._real = [k for k in sorted(names) if not (coco and k in _COCO_GAPS)]
        self.labels = tuple(tidy(names[k]) for k in self._real)
        self.softmax = False
        """Whether it has a class for no object, as DETR has; known once it has run."""
        self.eval()

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        outputs = self.model(pixel_values=normalise(image, self._mean, self._deviation))
        logits, boxes = outputs.logits[0], outputs.pred_boxes[0]
        self.softmax = int(logits.shape[1]) > self.model.config.num_labels
        if self.softmax:
            scores, classes = logits.softmax(-1)[:, self._real].max(-1)
        else:
            # Each class has a sigmoid of its own, so one query may give several detections.
            scores, best = logits[:, self._real].sigmoid().flatten().topk(int(logits.shape[0]))
            queries = best.div(len(self._real), rounding_mode="trunc")
            boxes, classes = boxes[queries], best - queries * len(self._real)
        centre, size = boxes.split(2, -1)
        return torch.cat([centre - size / 2, centre + size / 2], -1), scores, classes

    def resize(self, size: Size | None = None) -> Resize:
        """How its processor scales a picture, with `size` in place of the processor's own."""
        own = {key: value for key, value in dict(self.processor.size).items() if value}
        padded = getattr(self.processor, "do_pad", False) and self.processor.pad_size
        if own.keys() == {"width", "height"} and not padded:
            return Resize("stretch", size or (own["width"], own["height"]))
        if own.keys() == {"shortest_edge", "longest_edge"} and not padded:
            sides = size or (own["longest_edge"], own["shortest_edge"])
            return Resize("fit", (max(sides), min(sides)))
        raise InputError(
            f"the detector's processor scales to {own}{' and pads' if padded else ''}; hoiedge "
            "takes height with width, or shortest_edge with longest_edge, without a pad_size"
        )

    def to_onnx(self, size: Size | None = None) -> onnx.ModelProto:
        """For pictures of one size, or of any."""
        lean = copy.deepcopy(self)
        fold_batch_norms(lean)
        width, height = size or (640, 480)
        example = torch.zeros(1, height, width, 3, dtype=torch.uint8)
        inputs = {"image": (example, () if size else (None, "height", "width"))}
        model = trace(lean, inputs, dict.fromkeys(OUTPUTS, ()))
        if any(node.op_type == "CumSum" for node in model.graph.node):  # DETR and its kin
            model = without_padding_mask(model)
        return folded(model) if size else model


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


def load_transformers(
    name: str, size: Size | None = None, labels: Sequence[str] = ()
) -> WrappedDetector:
    """From the model hub or a folder. The graph is checked against PyTorch."""
    try:
        detector = TransformersDetector(name, attention="eager")
    except InputError:
        raise
    except Exception as error:  # of the hub's client, the file system or the model's own code
        raise InputError(
            f"{name} is not a .pt or .onnx file, and `transformers` cannot load it as an object "
            f"detector: {str(error).strip().splitlines()[0]}"
        ) from error
    if labels and len(labels) != len(detector.labels):
        raise UsageError(f"{name} has {len(detector.labels)} classes, not {len(labels)}")
    resize = detector.resize(size)
    # Upright, unlike the example that is traced, so that a size baked into the graph shows.
    offered = {"image": prepare(picture(480, 360), resize)[0]}
    try:
        expected = TorchEngine(detector).run(offered)
        model = detector.to_onnx(resize.size if resize.mode == "stretch" else None)
        found = CpuEngine(model.SerializeToString()).run(offered)
    except Exception as error:  # of the exporter or ONNX Runtime
        reason = str(error).strip().splitlines()[0]
        raise InputError(f"{name} cannot be exported to ONNX: {reason}") from error
    output, error_size = difference(found, expected, ranked=True)
    if error_size > allowed("fp32", ranked=True):
        raise InputError(
            f"{name} does not export faithfully: its {output} differ from PyTorch's by "
            f"{error_size:.1%}; choose another detector"
        )
    low, high = (0.4, 0.85) if detector.softmax else (0.3, 0.5)
    return WrappedDetector(model, tuple(labels) or detector.labels, resize, low, high, 0.7)
