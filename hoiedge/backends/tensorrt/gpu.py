"""The vendors' two libraries, and the CUDA context in which they work."""

import logging
import threading
import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any

from hoiedge.backends.installing import OLDEST_TENSORRT, NotInstalled, install, release
from hoiedge.errors import DeviceError

log = logging.getLogger(__name__)

_opening = threading.Lock()


def make_logger(trt: Any, errors: deque[str]) -> Any:
    """TensorRT's own logger prints to standard output, which is for results."""

    class Logger(trt.ILogger):  # type: ignore[misc]
        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(trt.ILogger.Severity.ERROR):
                errors.append(message)
            log.debug("TensorRT: %s", message)

    return Logger()


class Gpu:
    """The first GPU that CUDA shows, in its primary context, which other libraries share."""

    def __init__(self, trt: Any, cuda: Any) -> None:
        self.trt, self.cuda = trt, cuda
        self.version: str = trt.__version__
        self.is_rtx = "rtx" in trt.__name__
        """TensorRT-RTX has TensorRT's interface and versions of its own."""
        self.library = f"{'TensorRT-RTX' if self.is_rtx else 'TensorRT'} {self.version}"
        if not self.is_rtx and release(self.version) < OLDEST_TENSORRT:
            raise DeviceError(f"TensorRT {self.version} is older than 10.3; {install('tensorrt')}")
        try:
            cuda.init()
            device = cuda.Device(0)
            self.name: str = device.name()
            self.capability: tuple[int, int] = device.compute_capability()
            self.memory: int = device.total_memory()
            self._primary = device.retain_primary_context()
        except cuda.Error as error:
            raise DeviceError(
                f"CUDA does not start ({error}); check that `nvidia-smi` shows a GPU, and that "
                "CUDA_VISIBLE_DEVICES does not hide it"
            ) from error
        self.errors: deque[str] = deque(maxlen=3)
        # TensorRT keeps the first logger that it is given for the life of the process.
        self.logger = make_logger(trt, self.errors)
        with self.current():
            trt.init_libnvinfer_plugins(self.logger, "")
            try:
                trt.Runtime(self.logger)
            except TypeError as error:  # the bindings' way of saying that it could not be made
                raise DeviceError(f"{self.failure('start')}; {install('tensorrt')}") from error

    @contextmanager
    def current(self) -> Iterator[None]:
        """A thread has no context until it pushes one, and one left pushed aborts the process."""
        try:
            self._primary.push()
            try:
                yield
            finally:
                self._primary.pop()
        except self.cuda.Error as error:
            raise DeviceError(f"CUDA failed on the {self.name}: {error}") from error

    def failure(self, what: str) -> DeviceError:
        """TensorRT reports a failure as False or None, and gives the reason only to its logger."""
        reasons = " ".join(self.errors.copy())
        self.errors.clear()
        return DeviceError(f"TensorRT cannot {what}: {reasons or 'it gave no reason'}")

    def keep(self, owner: object, things: list[Any]) -> None:
        """Let go of `things`, last first, once `owner` is gone. Nothing else may refer to them.

        PyCUDA leaks what is dropped by a thread in which its context is not current.
        """
        weakref.finalize(owner, self._release, things)

    def _release(self, things: list[Any]) -> None:
        with self.current():
            while things:
                things.pop()


def open_gpu() -> Gpu:
    with _opening:
        if not (trt := _library("tensorrt") or _library("tensorrt_rtx")):
            raise NotInstalled(f"TensorRT is not installed; {install('tensorrt')}")
        return _open(trt, _library("pycuda.driver"))


@cache
def _open(trt: Any, cuda: Any) -> Gpu:
    return Gpu(trt, cuda)


def _library(name: str) -> Any:
    """None if it is a TensorRT that is not installed."""
    try:
        return import_module(name)
    except (ImportError, OSError) as error:
        if "tensorrt" in name and isinstance(error, ModuleNotFoundError) and error.name == name:
            return None
        raise DeviceError(f"{name} does not load ({error}); {install('tensorrt')}") from error
