"""Our decoding of `transformers` detectors against their own processors."""

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from hoiedge.backends.onnx_runtime import CpuEngine
from hoiedge.backends.verify import allowed, difference, picture
from hoiedge.errors import InputError
from hoiedge_export.detectors.pack import load_detector
from hoiedge_export.detectors.transformers import TorchEngine, TransformersDetector
from tests.backends.graphs import scaled
from tests.detectors import support
from tests.detectors.support import LABELS, NAMES, SIZE

pytestmark = [pytest.mark.xdist_group("detectors"), pytest.mark.filterwarnings("ignore")]

_STAGES = {"depths": [1] * 4, "hidden_sizes": [16, 32, 32, 32], "embedding_size": 16}
_COMMON = {
    **{"id2label": dict(enumerate(NAMES)), "num_queries": 20, "d_model": 32},
    **{"encoder_layers": 1, "decoder_layers": 2, "encoder_ffn_dim": 32, "decoder_ffn_dim": 32},
    **{"encoder_attention_heads": 2, "decoder_attention_heads": 2},
}
_ANY_SIZE = ("Detr", "TableTransformer")
_HYBRID = {"encoder_in_channels": [32] * 3, "decoder_in_channels": [32] * 3}


def configuration(kind):
    if kind in _ANY_SIZE:
        backbone = transformers.ResNetConfig(**_STAGES, out_indices=[4])
        return getattr(transformers, f"{kind}Config")(backbone_config=backbone, **_COMMON)
    backbone = transformers.RTDetrResNetConfig(**_STAGES, out_indices=[2, 3, 4])
    if kind == "DFine":
        backbone = transformers.HGNetV2Config(
            **_STAGES,
            stem_channels=[3, 8, 16],
            stage_in_channels=[16, 16, 32, 32],
            stage_mid_channels=[8] * 4,
            stage_out_channels=_STAGES["hidden_sizes"],
            stage_num_blocks=[1] * 4,
            stage_numb_of_layers=[1] * 4,
            out_indices=[2, 3, 4],
        )
    return getattr(transformers, f"{kind}Config")(
        backbone_config=backbone, encoder_hidden_dim=32, **_HYBRID, **_COMMON
    )


def seeded(kind, folder):
    torch.manual_seed(0)
    model = transformers.AutoModelForObjectDetection.from_config(configuration(kind)).eval()
    for layer in model.modules():
        if isinstance(layer, torch.nn.Linear | torch.nn.Conv2d):
            torch.nn.init.normal_(layer.weight, 0, layer.weight[0].numel() ** -0.5)
        if isinstance(layer, torch.nn.Embedding):
            torch.nn.init.normal_(layer.weight)
    support.settle_norms(model, model)
    if kind in _ANY_SIZE:
        size = {"shortest_edge": SIZE[1], "longest_edge": SIZE[0]}
        processor = transformers.DetrImageProcessor(size=size, image_mean=[0.3, 0.5, 0.7])
    else:
        processor = transformers.RTDetrImageProcessor(size={"width": SIZE[0], "height": SIZE[1]})
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model, processor


def their_detections(model, processor, image, threshold):
    height, width = image.shape[:2]
    with torch.no_grad():
        outputs = model(**processor(images=image[..., ::-1].copy(), return_tensors="pt"))
    (found,) = processor.post_process_object_detection(
        outputs, threshold=threshold, target_sizes=[(height, width)]
    )
    boxes = found["boxes"].numpy().clip(0, [width, height] * 2)
    return boxes, found["scores"], found["labels"].tolist()


@pytest.mark.builder
@pytest.mark.parametrize("kind", [*_ANY_SIZE, "RTDetr", "RTDetrV2", "DFine"])
def test_decoding_equals_the_post_processor(tmp_path, kind):
    model, processor = seeded(kind, tmp_path)
    candidate = load_detector(tmp_path)
    detector = support.detector_of(candidate, 0.1, overlap=1)
    # At the network's own size, since the two libraries' scaling differs in the last bit.
    for shape in (SIZE[::-1], SIZE if kind in _ANY_SIZE else SIZE[::-1]):
        image = picture(*shape, seed=sum(shape))
        boxes, scores, classes = their_detections(model, processor, image, 0.1)
        support.assert_same(detector(image), boxes, scores, [LABELS[k] for k in classes])
    support.assert_fit_for_gpus(candidate)


@pytest.mark.parametrize(("output", "factor"), [("boxes", 0.97), ("scores", 0.97), ("classes", 0)])
def test_a_graph_that_differs_from_pytorch_is_refused(tmp_path, monkeypatch, output, factor):
    seeded("RTDetr", tmp_path)
    to_onnx = TransformersDetector.to_onnx
    monkeypatch.setattr(
        TransformersDetector, "to_onnx", lambda *args: scaled(to_onnx(*args), output, factor)
    )
    with pytest.raises(InputError, match="does not export faithfully"):
        load_detector(tmp_path)


def test_what_is_no_trained_detector_is_refused(tmp_path):
    with pytest.raises(InputError, match="cannot load it as an object detector"):
        load_detector(tmp_path)
    seeded("Detr", tmp_path)
    weights = load_file(tmp_path / "model.safetensors")
    del weights["class_labels_classifier.weight"]
    save_file(weights, tmp_path / "model.safetensors", {"format": "pt"})
    with pytest.raises(InputError, match="no weights for class_labels_classifier"):
        load_detector(tmp_path)


def test_the_reference_of_bench_gives_what_the_graph_gives(torch_device, tmp_path):
    seeded("Detr", tmp_path)
    detector = TransformersDetector(tmp_path, attention="eager")
    offered = {"image": picture(*SIZE)[None]}
    expected = CpuEngine(detector.to_onnx().SerializeToString()).run(offered)
    found = TorchEngine(detector, torch_device).run(offered)
    assert difference(found, expected, ranked=False)[1] < allowed("fp32", ranked=False)
