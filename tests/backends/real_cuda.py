"""A real GPU's context, streams and memory for the mock of TensorRT, in place of `fake_cuda`."""

import numpy as np
import pytest


def driver():
    """PyCUDA's; the test skips without it or without a GPU."""
    cuda = pytest.importorskip("pycuda.driver", exc_type=ImportError)
    try:
        cuda.init()
    except cuda.Error as error:
        pytest.skip(str(error))
    return cuda


def _need_context():
    assert driver().Context.get_current(), "no CUDA context is current in this thread"


def _launch(stream_handle, regions, work):
    cuda = driver()
    memory = {name: np.empty(size, np.uint8) for name, (_, size) in regions.items()}
    cuda.Context.synchronize()
    for name, (address, _) in regions.items():
        cuda.memcpy_dtoh(memory[name], address)
    for name in work(memory):
        cuda.memcpy_htod(regions[name][0], memory[name])
    cuda.Context.synchronize()
