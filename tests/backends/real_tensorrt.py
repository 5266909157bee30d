"""Our builder on NVIDIA's real parser and builder, which in TensorRT-RTX need no GPU or driver.

The engines are made for an RTX 3090, and cannot be loaded or run here.
"""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import onnx
import pytest

from hoiedge.backends.signature import Signature
from hoiedge.backends.tensorrt.builder import build
from hoiedge.backends.tensorrt.gpu import Gpu
from hoiedge_export.conformance import tensorrt_faults
from tests.backends import fake_cuda


class _Rtx3090(fake_cuda.Device):
    def compute_capability(self):
        return 8, 6


@cache
def _gpu():
    trt = pytest.importorskip("tensorrt_rtx_bindings")
    return Gpu(trt, SimpleNamespace(init=fake_cuda.init, Device=_Rtx3090, Error=fake_cuda.Error))


def build_file(path, graph):
    """The engine's size in bytes. The graph must also keep to what only TensorRT 10.3 demands."""
    model = onnx.load(path)
    assert tensorrt_faults(model) == [], path.name
    signature = Signature.of(path.name, model, graph)
    splits = [signature.batch_axis(name) is not None for name in signature.outputs]
    assert all(splits) or not graph.batch, f"an output of {path.name} cannot be joined from batches"
    return len(build(_gpu(), path, signature, path.with_suffix(".timings")))


def build_model(model, graph):
    with TemporaryDirectory() as folder:
        onnx.save(model, path := Path(folder, "graph.onnx"))
        return build_file(path, graph)


def build_bundle(bundle, roles=None):
    """Every variant for TensorRT of those graphs, or of all. Returns the precisions built."""
    precisions = set()
    for role in roles or bundle.manifest.graphs:
        graph = bundle.graph(role)
        assert bundle.variant(role, "tensorrt", "fp32")  # to check the others against
        for variant in graph.variants:
            if "tensorrt" in variant.devices:
                assert build_file(bundle.folder / variant.file, graph)
                precisions.add(variant.precision)
    return precisions
