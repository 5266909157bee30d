"""With the device `auto`, a graph that fails on the GPU runs another way."""

import sys

import pytest

from hoiedge import Pipeline
from hoiedge.backends import cuda
from hoiedge.backends.select import open_backend
from hoiedge.errors import DeviceError
from tests.backends import fake_tensorrt, graphs
from tests.backends.graphs import WEIGHTS, close, frame
from tests.backends.test_engines import check_pooling


@pytest.fixture
def unbuildable(simulated_gpu, monkeypatch):
    """The names of the graphs whose builds fail."""
    names, build = set(), fake_tensorrt.Builder.build_serialized_network

    def failing(self, network, config):
        plan = build(self, network, config)
        return None if network._model.graph.name in names else plan

    monkeypatch.setattr(fake_tensorrt.Builder, "build_serialized_network", failing)
    return names


@pytest.fixture
def no_cuda(monkeypatch):
    monkeypatch.setattr(cuda, "PROVIDER", "AbsentExecutionProvider")


def test_fp16_that_overflows_gives_way_to_fp32_and_is_not_built_again(
    simulated_gpu, tmp_path, caplog
):
    path, graph = graphs.features(tmp_path, weights=1000 * WEIGHTS)
    half = path.with_name(graph.variants[1].file)
    for _ in range(2):
        caplog.clear()
        engine = open_backend("auto").load(half, graph)
        close(engine.run({"frame": frame(0)})["map"] / 1000, frame(0) @ WEIGHTS)
        assert (engine.device, engine.precision) == ("tensorrt", "fp32")
        assert "refused" in caplog.text and "Trying features.fp32.onnx on tensorrt" in caplog.text
        assert simulated_gpu["builds"] == 2
    with pytest.raises(DeviceError, match="refused"):
        open_backend("tensorrt").load(half, graph)


@pytest.mark.parametrize("failing", ["features", "pooling"])
@pytest.mark.parametrize(("machine", "device"), [("simulated_cuda", "cuda"), ("no_cuda", "cpu")])
def test_one_graph_moves_to_the_next_device_and_still_fits_its_neighbour(
    request, unbuildable, tmp_path, caplog, failing, machine, device
):
    request.getfixturevalue(machine)
    unbuildable.add(failing)
    backend = open_backend("auto")
    features = backend.load(*graphs.features(tmp_path, ("map",)))
    pooling = backend.load(*graphs.pooling(tmp_path))
    check_pooling(pooling, features.run({"frame": frame(0)}), frame(0), 3)
    moved = {"features": features, "pooling": pooling}[failing]
    assert (moved.device, moved.precision, backend.device) == (device, "fp32", "tensorrt")
    assert caplog.text.count("Trying") == 1


def test_a_graph_that_cuda_cannot_load_moves_to_the_cpu(simulated_cuda, tmp_path, monkeypatch):
    def refuse(*_):
        raise DeviceError("out of memory")

    monkeypatch.setitem(sys.modules, "tensorrt", None)
    monkeypatch.setitem(sys.modules, "tensorrt_rtx", None)
    backend = open_backend("auto")
    features = backend.load(*graphs.features(tmp_path, ("map",)))
    monkeypatch.setattr(cuda.CudaBackend, "load", refuse)
    pooling = backend.load(*graphs.pooling(tmp_path))
    check_pooling(pooling, features.run({"frame": frame(0)}), frame(0), 3)
    assert pooling.device == "cpu"


def test_with_no_engine_at_all_the_pipeline_is_the_cpus(
    starter, pipeline, no_cuda, simulated_gpu, monkeypatch
):
    monkeypatch.setattr(fake_tensorrt.OnnxParser, "parse_from_file", lambda *_: False)
    recovered = Pipeline(starter.folder)
    assert recovered.engines.devices == pipeline.engines.devices
    assert recovered.engines.precisions == pipeline.engines.precisions
    assert recovered.device == "cpu"
    assert recovered.settings.detector_rate == pipeline.settings.detector_rate
