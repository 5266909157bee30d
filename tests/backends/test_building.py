"""Building, checking and caching engines."""

import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from hoiedge.backends.select import open_backend
from hoiedge.backends.tensorrt.backend import TensorRtBackend
from hoiedge.backends.tensorrt.gpu import open_gpu
from hoiedge.bundles.manifest import Graph
from hoiedge.errors import BundleError, DeviceError, OutputError
from tests.backends import fake_cuda, fake_tensorrt, graphs
from tests.backends.graphs import WEIGHTS, close, frame
from tests.backends.real_tensorrt import build_model


def load(path, graph):
    return open_backend("tensorrt").load(path, graph)


def test_an_engine_is_a_plain_file_and_is_built_once(tensorrt, cache, tmp_path):
    stored = graphs.features(tmp_path)
    load(*stored)
    (file,) = cache.rglob("*.engine")
    written = file.stat().st_mtime_ns
    backend = open_backend(tensorrt)
    close(backend.load(*stored).run({"frame": frame(0)})["map"], frame(0) @ WEIGHTS)
    assert file.stat().st_mtime_ns == written
    gpu = backend._gpu
    with gpu.current():
        runtime = gpu.trt.Runtime(gpu.logger)
        assert runtime.deserialize_cuda_engine(file.read_bytes()) is not None
    assert gpu.version in file.parent.name


@pytest.mark.parametrize("mishap", ["cut short", "no receipt", "bad receipt", "timings too"])
def test_a_damaged_engine_is_built_again(tensorrt, cache, tmp_path, mishap):
    stored = graphs.features(tmp_path)
    load(*stored)
    (file,) = cache.rglob("*.engine")
    receipt = file.with_suffix(".json")
    if mishap == "no receipt":
        receipt.unlink()
    else:
        (receipt if mishap == "bad receipt" else file).write_bytes(file.read_bytes()[:50])
    if mishap == "timings too":
        file.with_name("timings.cache").write_bytes(b"rubbish")
    written = file.stat().st_ino, file.stat().st_mtime_ns
    close(load(*stored).run({"frame": frame(0)})["map"], frame(0) @ WEIGHTS)
    assert (file.stat().st_ino, file.stat().st_mtime_ns) != written


def test_new_weights_sizes_or_platform_mean_a_new_engine(simulated_gpu, tmp_path, monkeypatch):
    load(*graphs.features(tmp_path))
    engine = load(*graphs.features(tmp_path, weights=-WEIGHTS))
    close(engine.run({"frame": frame(0)})["map"], frame(0) @ -WEIGHTS)
    taller = graphs.features(tmp_path, heights={"height": (2, 6, 99)})
    close(load(*taller).run({"frame": frame(0, 99)})["map"], frame(0, 99) @ WEIGHTS)
    monkeypatch.setattr(fake_tensorrt, "_platform", "second")
    load(*taller)
    load(*taller)
    assert (simulated_gpu["builds"], simulated_gpu["warm timing caches"]) == (4, 3)


def test_first_uses_at_the_same_time_build_once(simulated_gpu, tmp_path):
    stored = graphs.features(tmp_path)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: load(*stored), range(3)))
    assert simulated_gpu["builds"] == 1


@pytest.mark.parametrize(
    "spoil",
    [
        np.zeros_like,
        lambda values: values * 1.1,
        lambda values: values[::-1],
        lambda values: np.where(values == values.max(), np.nan, values),
        lambda values: values if len(values) == 6 else -values,
    ],
    ids=["zeros", "scaled", "reversed", "one NaN", "right at the usual size alone"],
)
def test_an_engine_that_builds_cleanly_and_is_wrong_is_refused(
    simulated_gpu, cache, tmp_path, monkeypatch, spoil
):
    path, graph = graphs.features(tmp_path)
    half = path.with_name(graph.variants[1].file)
    monkeypatch.setattr(fake_tensorrt, "_miscompile", spoil)
    with pytest.raises(DeviceError, match=r"refused: its output map .* use the precision fp32"):
        load(half, graph)
    assert not list(cache.rglob("*.engine"))
    monkeypatch.setattr(fake_tensorrt, "_miscompile", None)
    with pytest.raises(DeviceError, match=r"refused.*found earlier; `hoiedge build` tries again"):
        load(half, graph)
    assert simulated_gpu["builds"] == 1
    TensorRtBackend(open_gpu(), retry=True).load(half, graph)
    load(half, graph)
    assert simulated_gpu["builds"] == 2 and not list(cache.rglob("*.failed"))


def test_fp16_that_overflows_is_refused(tensorrt, tmp_path):
    path, graph = graphs.features(tmp_path, weights=1000 * WEIGHTS)
    load(path, graph)
    with pytest.raises(DeviceError, match="refused"):
        load(path.with_name(graph.variants[1].file), graph)


def test_bundles_that_cannot_be_built_say_why(simulated_gpu, tmp_path):
    path, graph = graphs.features(tmp_path)
    with pytest.raises(BundleError, match="no sizes for the axis 'height' of frame"):
        load(path, replace(graph, dimensions={}))
    path.unlink()
    with pytest.raises(BundleError, match="no intact FP32 graph"):
        load(path.with_name(graph.variants[1].file), graph)
    odd = graphs.parse("odd (float[2] x) => (double[2] y) { y = Cast<to = 11>(x) }")
    with pytest.raises(DeviceError, match=r"cannot read .* DOUBLE; use the device 'cuda'"):
        load(*graphs.store(tmp_path, "odd", odd))


def test_a_cache_that_cannot_be_written_is_named(simulated_gpu, cache, tmp_path):
    cache.write_text("a file where the folder should be")
    with pytest.raises(OutputError, match="HOIEDGE_CACHE"):
        load(*graphs.features(tmp_path))


def test_ctrl_c_ends_a_build_and_leaves_nothing(simulated_gpu, cache, tmp_path, monkeypatch):
    stopped = []

    def endless(self, network, config):
        config.progress_monitor.phase_start("timing", None, 1)
        time.sleep(0.1)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        for _ in range(500):
            if not config.progress_monitor.step_complete("timing", 0):
                return stopped.append(True)
            time.sleep(0.01)
        return None

    monkeypatch.setattr(fake_tensorrt.Builder, "build_serialized_network", endless)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            load(*graphs.features(tmp_path))
    finally:
        signal.signal(signal.SIGINT, previous)
    assert stopped and not list(cache.rglob("*.engine"))


def test_the_simulated_gpu_fails_on_each_misuse(simulated_gpu, cache, tmp_path):
    load(*graphs.features(tmp_path))
    gpu = open_backend("tensorrt")._gpu
    with pytest.raises(AssertionError, match="no CUDA context"):
        fake_cuda.mem_alloc(256)
    _, shapes, model = msgspec.msgpack.decode(next(cache.rglob("*.engine")).read_bytes())
    with gpu.current():
        context = fake_tensorrt.ICudaEngine(model, shapes, gpu.logger).create_execution_context()
        stream, memory = fake_cuda.Stream(), fake_cuda.mem_alloc(256)
        assert not context.execute_async_v3(stream.handle)
        assert "shape is not set" in str(gpu.failure("run"))
        assert not context.set_input_shape("frame", (65, 4, 3))
        host = fake_cuda.pagelocked_empty(256, np.uint8)
        fake_cuda.memcpy_dtoh_async(host, int(memory), stream)
        with pytest.raises(AssertionError, match="before its stream was synchronised"):
            host[:4]
        stream.synchronize()
        del stream, memory


def test_a_cached_engine_needs_no_onnx_runtime(simulated_gpu, tmp_path, monkeypatch):
    stored = graphs.features(tmp_path)
    load(*stored)
    # The mock itself runs on it.
    monkeypatch.setattr(fake_tensorrt, "CpuEngine", lambda *_: None)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    load(*stored)
    with pytest.raises(DeviceError, match="ONNX Runtime does not load"):
        load(*graphs.features(tmp_path, weights=-WEIGHTS))
    assert simulated_gpu["builds"] == 1


@pytest.mark.builder
def test_the_real_builder_gives_each_failure_its_own_reason(tmp_path):
    odd = graphs.parse("odd (float[2, 2] x) => (float y) { y = Det(x) }")
    with pytest.raises(DeviceError, match=r"cannot read .*Det.*use the device 'cuda'"):
        build_model(odd, Graph(()))
    ranks = "g (float[5000] x) => (float[4000] y) { y, rows = TopK(x, k) }"
    with pytest.raises(DeviceError, match=r"cannot build.*3840") as failure:
        build_model(graphs.parse(ranks, k=np.int64([4000])), Graph(()))
    assert "Det" not in str(failure.value)
