"""Running one TensorRT engine."""

import threading
from collections.abc import Mapping
from typing import Any

import numpy as np

from hoiedge.backends.signature import Signature
from hoiedge.backends.tensorrt.memory import DeviceTensor, Pool
from hoiedge.core.engine import Tensor
from hoiedge.errors import BundleError, DeviceError


class Unloadable(DeviceError):
    """An engine that TensorRT does not take, as opposed to one for which the GPU has no room."""


class TensorRtEngine:
    """One execution context on a stream of its own. Threads take turns on it."""

    def __init__(self, plan: Any, signature: Signature, pool: Pool) -> None:
        """`plan` is a serialised engine."""
        self.inputs, self.outputs = tuple(signature.inputs), tuple(signature.outputs)
        self._signature, self._pool, self._gpu = signature, pool, pool.gpu
        self._turn = threading.Lock()
        self._parts: list[Any] = []
        self._gpu.keep(self, self._parts)
        with self._gpu.current():
            self._load(plan)

    def _load(self, plan: Any) -> None:
        gpu, trt, name = self._gpu, self._gpu.trt, self._signature.name
        runtime = trt.Runtime(gpu.logger)
        self._parts.append(runtime)
        if (engine := runtime.deserialize_cuda_engine(plan)) is None:
            raise Unloadable(*gpu.failure(f"load the engine for {name}").args)
        self._parts.append(engine)
        if (context := engine.create_execution_context()) is None:
            raise gpu.failure(f"find memory for {name}")
        self._parts += [context, gpu.cuda.Stream()]
        self._types = {
            tensor: np.dtype(trt.nptype(engine.get_tensor_dtype(tensor)))
            for tensor in (*self.inputs, *self.outputs)
        }

    def run(self, offered: Mapping[str, Tensor]) -> dict[str, Tensor]:
        tensors = {name: offered[name] for name in self.inputs}
        batches = self._signature.batches({name: t.shape for name, t in tensors.items()})
        with self._turn, self._gpu.current():
            if batches == 1:
                return self._execute(tensors, self._signature.graph.resident)
            return self._in_batches(tensors, batches)

    def _in_batches(self, tensors: dict[str, Tensor], count: int) -> dict[str, Tensor]:
        """The pieces are cut and joined on the host; only a crowd comes this way."""
        pieces = {
            name: np.array_split(np.asarray(tensor), count, axis)
            for name, tensor in tensors.items()
            if (axis := self._signature.batch_axis(name)) is not None
        }
        runs = [
            self._execute(tensors | {name: parts[k] for name, parts in pieces.items()}, ())
            for k in range(count)
        ]
        return {
            name: runs[0][name]
            if (axis := self._signature.batch_axis(name)) is None
            else np.concatenate([run[name] for run in runs], axis)
            for name in self.outputs
        }

    def _execute(self, tensors: dict[str, Tensor], resident: tuple[str, ...]) -> dict[str, Tensor]:
        context, stream = self._parts[-2:]
        gpu, title = self._gpu, self._signature.name
        bound: dict[str, DeviceTensor] = {}
        try:
            for name, tensor in tensors.items():
                if not context.set_input_shape(name, tuple(tensor.shape)):
                    raise gpu.failure(f"give {title} {name} of shape {list(tensor.shape)}")
                if isinstance(tensor, DeviceTensor) and tensor.dtype == self._types[name]:
                    bound[name] = tensor
                else:
                    bound[name] = DeviceTensor(self._pool, tensor.shape, self._types[name])
                    bound[name].upload(np.asarray(tensor), stream)
            for name in self.outputs:
                shape = tuple(context.get_tensor_shape(name))
                if min(shape, default=0) < 0:
                    raise BundleError(
                        f"the shape of {name} in {title} depends on the inputs' values; pad it to "
                        "a fixed length, or use the device 'cuda'"
                    )
                bound[name] = DeviceTensor(self._pool, shape, self._types[name])
            for name, tensor in bound.items():
                if not context.set_tensor_address(name, tensor.address):
                    raise gpu.failure(f"bind {name} of {title}")
            if not context.execute_async_v3(stream.handle):
                raise gpu.failure(f"run {title}")
            for name in self.outputs:
                if name not in resident:
                    bound[name].download(stream)
        finally:
            # After a failure too: no buffer may go back to the pool with work queued on it.
            stream.synchronize()
        return {n: bound[n] if n in resident else bound[n].downloaded() for n in self.outputs}
