"""ONNX Runtime on an NVIDIA GPU."""

import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

from hoiedge.backends.batching import batching
from hoiedge.backends.installing import NotInstalled, install
from hoiedge.backends.onnx_runtime import import_onnxruntime, session_options
from hoiedge.bundles.manifest import Device, Graph
from hoiedge.core.engine import Engine, Tensor
from hoiedge.errors import DeviceError

PROVIDER, MEMORY = "CUDAExecutionProvider", "cuda"
# The default search times every convolution again for each new number of people or pairs.
_OPTIONS = {"cudnn_conv_algo_search": "HEURISTIC", "use_tf32": "0"}
# cuDNN and cuBLAS load, or fail to, only when a convolution or a product first runs.
_TRIAL = """
<ir_version: 8, opset_import: ["" : 17]>
trial (float[1, 1, 2, 2] x) => (float[1, 1, 2, 2] y) <float[1, 1, 1, 1] w = {2.0}> {
    doubled = Conv(x, w)
    y = MatMul(doubled, x)
}
"""


class CudaEngine:
    def __init__(
        self, model: Path | bytes, resident: tuple[str, ...] = (), threads: int | None = None
    ) -> None:
        onnxruntime = import_onnxruntime()
        try:
            with redirect_stdout(sys.stderr):  # it prints its complaints
                self._session = onnxruntime.InferenceSession(
                    model if isinstance(model, bytes) else str(model),
                    session_options(threads),
                    providers=[(PROVIDER, _OPTIONS)],
                    enable_fallback=False,
                )
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise DeviceError(f"ONNX Runtime cannot load the graph on CUDA: {error}") from error
        self._session.disable_fallback()
        # A provider that cannot start is dropped without an exception.
        if PROVIDER not in self._session.get_providers():
            raise DeviceError(
                "ONNX Runtime could not start CUDA: the driver, CUDA or cuDNN is missing or of "
                f"another version; {install('cuda')}"
            )
        self.inputs = tuple(tensor.name for tensor in self._session.get_inputs())
        self.outputs = tuple(tensor.name for tensor in self._session.get_outputs())
        self.axes = [t.shape for t in (*self._session.get_inputs(), *self._session.get_outputs())]
        self._resident = resident
        self._handle: Any = onnxruntime.OrtValue

    def run(self, offered: Mapping[str, Tensor]) -> dict[str, Tensor]:
        tensors = {name: offered[name] for name in self.inputs}
        try:
            values = self._run(tensors)
        except Exception as error:  # as above
            raise DeviceError(f"ONNX Runtime failed on CUDA: {error}") from error
        return {
            name: value if name in self._resident else value.numpy()
            for name, value in zip(self.outputs, values, strict=True)
        }

    def _run(self, tensors: dict[str, Tensor]) -> Any:
        # A binding per call: a session may be shared between threads, a binding may not.
        binding = self._session.io_binding()
        for name, tensor in tensors.items():
            if isinstance(tensor, self._handle):
                binding.bind_ortvalue_input(name, tensor)
            else:
                binding.bind_cpu_input(name, np.asarray(tensor, order="C"))
        for name in self.outputs:
            binding.bind_output(name, MEMORY if name in self._resident else "cpu")
        self._session.run_with_iobinding(binding)
        binding.synchronize_outputs()
        return binding.get_outputs()


class CudaBackend:
    device: Device = "cuda"

    def __init__(self, threads: int | None = None) -> None:
        onnxruntime = import_onnxruntime()
        if PROVIDER not in onnxruntime.get_available_providers():
            raise NotInstalled(f"this build of ONNX Runtime has no CUDA; {install('cuda')}")
        if hasattr(onnxruntime, "preload_dlls"):  # finds the CUDA and cuDNN that pip installed
            with redirect_stdout(sys.stderr):
                onnxruntime.preload_dlls()
        from onnx.parser import parse_model

        trial = CudaEngine(parse_model(_TRIAL).SerializeToString(), threads=1)
        if not (trial.run({"x": np.ones((1, 1, 2, 2), np.float32)})["y"] == 4).all():
            raise DeviceError("ONNX Runtime miscalculates on CUDA; reinstall the NVIDIA driver")
        self.description = f"ONNX Runtime {onnxruntime.__version__}"
        self._threads = threads

    def load(self, path: Path, graph: Graph) -> Engine:
        engine = CudaEngine(path, graph.resident, self._threads)
        return batching(engine, graph, engine.axes)
