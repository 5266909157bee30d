"""Our context and memory on a real GPU, through the real PyCUDA. TensorRT is not needed."""

import gc
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from hoiedge.backends.installing import driver_cuda
from hoiedge.backends.tensorrt.gpu import open_gpu
from hoiedge.backends.tensorrt.memory import DeviceTensor, Pool
from hoiedge.errors import DeviceError
from tests.support import ROOT

pytestmark = pytest.mark.gpu

_PROGRAM = """
import pathlib, sys, tempfile, threading
from hoiedge.backends.select import open_backend
from tests.backends import fake_tensorrt, graphs, real_cuda

sys.modules["tensorrt"], fake_tensorrt._cuda = fake_tensorrt, real_cuda

def ours():
    global engine, kept
    with tempfile.TemporaryDirectory() as folder:
        engine = open_backend("tensorrt").load(*graphs.features(pathlib.Path(folder), ("map",)))
    kept = engine.run({"frame": graphs.frame(0)})["map"]
    graphs.close(kept, graphs.frame(0) @ graphs.WEIGHTS)

def in_a_thread():
    (thread := threading.Thread(target=ours)).start()
    thread.join()

def theirs():
    global ones
    import torch
    ones = torch.ones(9, device="cuda")
    assert ones.sum().item() == 9
"""


@pytest.fixture
def gpu(real_pycuda):
    return open_gpu()


def test_the_driver_and_the_device_are_those_that_nvidia_smi_shows(gpu):
    shown = subprocess.check_output(["nvidia-smi", "--query"], text=True)
    assert gpu.name in shown
    versions = [line.split()[-1] for line in shown.splitlines() if line.startswith("CUDA Version")]
    assert versions == ["{}.{}".format(*driver_cuda())]


def test_pytorch_works_on_our_memory_and_stream(gpu, real_pycuda):
    torch = pytest.importorskip("torch")
    values, pool = np.arange(1 << 20, dtype=np.float32), Pool(gpu)
    with gpu.current():
        stream, ours = real_pycuda.Stream(), DeviceTensor(pool, values.shape, values.dtype)
        ours.upload(values, stream)
        layout = {"shape": ours.shape, "typestr": "<f4", "data": (ours.address, False)}
        view = SimpleNamespace(__cuda_array_interface__={**layout, "version": 2})
        with torch.cuda.stream(torch.cuda.ExternalStream(stream.handle)):
            torch.as_tensor(view, device="cuda").mul_(2)
        ours.download(stream)
        stream.synchronize()
        del stream
    np.testing.assert_array_equal(ours.downloaded(), 2 * values)
    assert torch.ones(9, device="cuda").sum().item() == 9


def test_memory_goes_back_to_the_driver_from_any_thread(gpu, real_pycuda):
    def free():
        with gpu.current():
            return real_pycuda.mem_get_info()[0]

    gc.collect()
    before, size = free(), 1 << 28
    with gpu.current():
        held = [pool := Pool(gpu), DeviceTensor(pool, (size,), np.dtype(np.uint8))]
    del pool
    assert before - free() > size / 2
    with ThreadPoolExecutor(1) as other:
        other.submit(held.clear).result()
    assert before - free() < size / 2


def test_running_out_of_memory_is_our_error_and_leaves_the_context_usable(gpu, real_pycuda):
    pool, byte = Pool(gpu), np.dtype(np.uint8)
    with pytest.raises(DeviceError, match="out of memory"), gpu.current():
        DeviceTensor(pool, (2 * gpu.memory,), byte)
    assert real_pycuda.Context.get_current() is None
    with gpu.current():
        assert DeviceTensor(pool, (9,), byte).address


@pytest.mark.parametrize(
    ("steps", "status"),
    [
        ("ours()", 0),
        ("in_a_thread(); assert kept", 0),
        ("ours(); sys.exit(3)", 3),
        ("ours(); theirs(); ours(); theirs()", 0),
        ("theirs(); in_a_thread(); theirs()", 0),
    ],
)
def test_a_process_that_holds_engines_ends_quietly(real_pycuda, steps, status):
    if "theirs" in steps:
        pytest.importorskip("torch")
    command = [sys.executable, "-c", _PROGRAM + steps]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (status, "")
