"""ONNX Runtime on the CPU."""

import ctypes
import logging
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hoiedge.backends.installing import NotInstalled, abort_warning, install
from hoiedge.bundles.manifest import Device, Graph
from hoiedge.core.engine import Engine, Tensor
from hoiedge.errors import BundleError, DeviceError

log = logging.getLogger(__name__)


def import_onnxruntime() -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    if "onnxruntime" not in sys.modules and (warning := abort_warning()):
        log.warning("%s", warning)
    try:
        import onnxruntime
    except ImportError as error:
        raise NotInstalled(f"ONNX Runtime does not load ({error}); {install('cpu')}") from error
    # Removing one of two builds that shared a folder leaves the other one empty.
    if not hasattr(onnxruntime, "InferenceSession"):
        raise DeviceError(f"ONNX Runtime's installation is damaged; {install('cpu')}")
    onnxruntime.disable_telemetry_events()
    return onnxruntime


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def session_options(threads: int | None) -> Any:
    options = import_onnxruntime().SessionOptions()
    options.intra_op_num_threads = threads or usable_cores()
    options.log_severity_level = 3
    # Idle workers would otherwise spin on the cores that decoding and the next graph need.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return options


class CpuEngine:
    def __init__(self, model: Path | bytes, threads: int | None = None) -> None:
        options = session_options(threads)
        options.enable_mem_pattern = False  # it would hold the activations of a graph twice
        try:
            self._session = import_onnxruntime().InferenceSession(
                model if isinstance(model, bytes) else str(model),
                options,
                providers=["CPUExecutionProvider"],
            )
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise BundleError(f"ONNX Runtime cannot load the graph: {error}") from error
        # Loading copies the weights twice, and glibc would keep the freed memory.
        if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
            trim(0)
        self.inputs = tuple(tensor.name for tensor in self._session.get_inputs())
        self.outputs = tuple(tensor.name for tensor in self._session.get_outputs())

    def run(self, offered: Mapping[str, Tensor]) -> dict[str, Tensor]:
        values = self._session.run(self.outputs, {name: offered[name] for name in self.inputs})
        return dict(zip(self.outputs, values, strict=True))


class CpuBackend:
    device: Device = "cpu"

    def __init__(self, threads: int | None = None) -> None:
        self.description = f"ONNX Runtime {import_onnxruntime().__version__}"
        self._threads = threads

    def load(self, path: Path, graph: Graph) -> Engine:
        return CpuEngine(path, self._threads)
