"""Each back-end test runs on a simulated GPU and, under `pytest -m gpu`, on the real thing."""

import gc
import sys
from functools import partial

import onnxruntime
import pytest

from hoiedge.backends import cuda
from hoiedge.backends.select import open_backend
from hoiedge.bundles.starter import starter_bundle
from hoiedge.errors import DeviceError
from tests.backends import fake_cuda, fake_tensorrt, real_cuda

_on_a_gpu = partial(pytest.param, marks=pytest.mark.gpu)
_TENSORRT = ["tensorrt-simulated", _on_a_gpu("tensorrt-pycuda"), _on_a_gpu("tensorrt")]
_CUDA = ["cuda-simulated", _on_a_gpu("cuda")]
_STAND_INS = {
    "tensorrt-simulated": "simulated_gpu",
    "tensorrt-pycuda": "real_pycuda",
    "cuda-simulated": "simulated_cuda",
}


@pytest.fixture(scope="session")
def starter():
    """From the user's own cache, before a test turns to another."""
    return starter_bundle()


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HOIEDGE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def simulated_gpu(cache, monkeypatch):
    """TensorRT and PyCUDA as mocks; gives their counters."""
    monkeypatch.setitem(sys.modules, "tensorrt", fake_tensorrt)
    monkeypatch.setitem(sys.modules, "pycuda.driver", fake_cuda)
    counts = fake_cuda._counts
    for name in ("builds", "warm timing caches", "dropped without a context"):
        counts[name] = 0
    yield counts
    gc.collect(1)
    assert not fake_cuda._state.depth, "a context was left pushed"
    assert not counts["dropped without a context"]


@pytest.fixture
def real_pycuda(cache, monkeypatch):
    """Only TensorRT as a mock; gives PyCUDA's driver."""
    driver = real_cuda.driver()
    monkeypatch.setitem(sys.modules, "tensorrt", fake_tensorrt)
    monkeypatch.setattr(fake_tensorrt, "_cuda", real_cuda)
    yield driver
    assert driver.Context.get_current() is None, "a context was left pushed"


@pytest.fixture
def simulated_cuda(monkeypatch):
    """ONNX Runtime's real I/O binding, with the CPU as its device."""
    monkeypatch.setattr(cuda, "PROVIDER", "CPUExecutionProvider")
    monkeypatch.setattr(cuda, "MEMORY", "cpu")
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None, raising=False)


def _device(request):
    name = request.param.partition("-")[0]
    if request.param in _STAND_INS:
        request.getfixturevalue(_STAND_INS[request.param])
        return name
    try:
        open_backend(name)
    except DeviceError as error:
        pytest.skip(str(error))
    return name


@pytest.fixture(params=_TENSORRT + _CUDA)
def device(request, cache):
    return _device(request)


@pytest.fixture(params=_TENSORRT)
def tensorrt(request, cache):
    return _device(request)
