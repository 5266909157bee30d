"""Seeded detectors that really yield boxes, and the comparison of ours with their makers'."""

import os

import numpy as np
import onnx
import torch
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from hoiedge.backends.onnx_runtime import CpuEngine
from hoiedge.backends.signature import USUAL, Signature
from hoiedge.backends.verify import allowed, difference, picture, probe
from hoiedge.bundles.manifest import DetectorSpec, Graph
from hoiedge.detection.detector import Detector
from hoiedge_export.detectors.ultralytics import SWITCHES
from hoiedge_export.detectors.wrapped import dimensions
from hoiedge_export.precision import to_fp16, with_fp16_rounding
from tests.backends.real_tensorrt import build_model

SIZE = (160, 128)
# Wider, taller and smaller than the input, with odd margins.
PICTURES = [picture(135, 240, 4), picture(201, 150, 2), picture(77, 100, 3)]
NAMES = ("Pedestrian", "mug", "Fork Lift")
LABELS = ("person", "mug", "fork_lift")
_SMALL = {
    "backbone": [[-1, 1, "Conv", [width, 3, 2]] for width in (8, 16, 16, 16)],
    "head": [[[2, 3], 1, "Detect", ["nc"]]],
}


def import_ultralytics(folder):
    """With the product's own switches, and with its settings in `folder`."""
    before = dict(os.environ)
    os.environ.update(SWITCHES, YOLO_CONFIG_DIR=str(folder))
    try:
        import ultralytics
    finally:
        os.environ.clear()
        os.environ.update(before)
    return ultralytics


def settle_norms(network, run):
    """Give batch norms the statistics of real inputs; untrained, they let all signal die away."""
    for norm in network.modules():
        if isinstance(norm, torch.nn.BatchNorm2d):
            norm.momentum = 1.0
            norm.train()
            # A small gain keeps the layers near their linear range, where errors do not snowball.
            torch.nn.init.constant_(norm.weight, 0.3)
    with torch.no_grad():
        run(
            torch.tensor(np.array([picture(*SIZE[::-1], k) for k in range(4)])).permute(0, 3, 1, 2)
            / 255
        )
    network.eval()


def seeded_yolo(path, architecture=None, pose=False, names=NAMES):
    """A checkpoint of one of Ultralytics' architectures, or of a very small one."""
    from ultralytics.nn.tasks import DetectionModel, PoseModel

    torch.manual_seed(0)
    head = [[[2, 3], 1, "Pose", ["nc", "kpt_shape"]]] if pose else _SMALL["head"]
    layers = architecture or {**_SMALL, "head": head, "nc": len(names), "kpt_shape": [17, 3]}
    model = (PoseModel if pose else DetectionModel)(layers, nc=len(names), verbose=False).eval()
    model.names = dict(enumerate(names))
    settle_norms(model, model)
    for name, branches in model.model[-1].named_children():
        for branch in branches if "cv" in name else ():
            last = branch if isinstance(branch, torch.nn.Conv2d) else branch[-1]
            if isinstance(last, torch.nn.Conv2d):
                torch.nn.init.normal_(last.weight, 0, 8 * last.in_channels**-0.5)
                last.bias.data -= last.bias.data.mean() + 2 * ("cv3" in name) - 2 * ("cv2" in name)
    torch.save({"model": model, "train_args": {"task": "pose" if pose else "detect"}}, path)
    return path


def detector_of(candidate, low, overlap=None):
    overlap = overlap or candidate.overlap
    spec = DetectorSpec("detector", candidate.labels, candidate.resize, low, low, overlap)
    return Detector(CpuEngine(candidate.model.SerializeToString(), 1), spec)


def assert_same(found, boxes, scores, labels):
    """The same detections, in any order; returns the row of ours for each of theirs."""
    boxes, scores = np.asarray(boxes), np.asarray(scores)
    # We drop a box that lies wholly outside the picture.
    inside = np.flatnonzero((boxes[:, 2:] > boxes[:, :2]).all(1))
    assert len(found.boxes) == len(inside) >= 3, (len(found.boxes), len(inside))
    ours, theirs = np.c_[found.boxes, 100 * found.scores], np.c_[boxes, 100 * scores][inside]
    unlike = np.array(labels)[inside, None] != np.array(found.labels)
    _, rows = linear_sum_assignment(cdist(theirs, ours) + unlike)
    np.testing.assert_allclose(ours[rows], theirs, atol=0.05)
    assert [found.labels[row] for row in rows] == [labels[k] for k in inside]
    assert (np.diff(found.scores) <= 0).all()
    return rows, inside


def assert_fit_for_gpus(candidate):
    half = to_fp16(candidate.model)
    graph = Graph((), dimensions(candidate.resize))
    assert build_model(candidate.model, graph) and build_model(half, graph)
    signature = Signature.of("detector", half, graph)
    found, expected = (
        CpuEngine(model.SerializeToString(), 1).run(probe(signature, USUAL))
        for model in (with_fp16_rounding(half), candidate.model)
    )
    output, error = difference(found, expected, signature.ranked)
    assert 0 < error < allowed("fp16", signature.ranked), (output, error)


class _Legacy(torch.nn.Module):
    """The same detections in YOLOv5's old layout, each score split into two factors."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, images):
        rows = self.model(images)[0].transpose(1, 2)
        objectness = rows[..., 4:].amax(2, keepdim=True).sqrt()
        return torch.cat([rows[..., :4], objectness, rows[..., 4:] / objectness], 2)


def legacy_yolo(path, names):
    """As YOLOv5's early export script wrote it: opset 12, no metadata. Returns the checkpoint."""
    from ultralytics import YOLO

    checkpoint = seeded_yolo(path.with_suffix(".pt"), names=names)
    example = torch.zeros(1, 3, *SIZE[::-1])
    model = _Legacy(YOLO(checkpoint).model).eval()
    torch.onnx.export(model, (example,), path, opset_version=12, dynamo=False)
    return checkpoint


class _Gazelle(torch.nn.Module):
    """Each head's box mixes the picture's features in its own way."""

    def __init__(self):
        super().__init__()
        self.scene, self.linear = torch.nn.Conv2d(3, 4, 2, 2), torch.nn.Linear(4, 4)

    def forward(self, image, boxes):
        features = self.scene(image / 64 - 2)[0].flatten(1)
        heatmaps = (self.linear(6 * boxes[0] - 3) @ features).sigmoid().reshape(-1, 32, 48)
        return heatmaps, heatmaps.mean((1, 2))


def small_gazelle(path, inout=True):
    torch.manual_seed(0)
    torch.onnx.export(
        _Gazelle(),
        (torch.zeros(1, 3, 64, 96), torch.zeros(1, 1, 4)),
        path,
        input_names=["image_bgr", "bboxes_x1y1x2y2"],
        output_names=["heatmap", "inout"],
        dynamic_axes={"bboxes_x1y1x2y2": {1: "heads"}, "heatmap": {0: "heads"}},
        opset_version=14,
        dynamo=False,
    )
    if not inout:
        model = onnx.load(path)
        del model.graph.output[1]
        onnx.save(model, path)
    return path
