"""A mock of `tensorrt` that really runs the graph, from and to the addresses that were bound.

It rounds FP16 as a GPU does. Every public name is one that TensorRT 10.3 has.
"""

import enum
import math

import msgspec
import numpy as np
import onnx

from hoiedge.backends.onnx_runtime import CpuEngine
from hoiedge_export.conformance import tensorrt_faults
from hoiedge_export.precision import with_fp16_rounding
from tests.backends import fake_cuda

__version__ = "10.3.0"
_platform = "first"
"""An engine loads only on the platform that built it."""
_miscompile = None
"""A function that spoils every run's outputs."""
_cuda = fake_cuda
"""Or `real_cuda`."""

NetworkDefinitionCreationFlag = enum.IntEnum("_", {"STRONGLY_TYPED": 1})
BuilderFlag = enum.IntEnum("_", {"TF32": 7})
MemoryPoolType = enum.IntEnum("_", {"WORKSPACE": 0})


class ILogger:
    Severity = enum.IntEnum("_", {"ERROR": 1, "WARNING": 2})

    def log(self, severity, msg):
        raise NotImplementedError


class IProgressMonitor:
    def phase_start(self, phase_name, parent_phase, num_steps):
        raise NotImplementedError

    def step_complete(self, phase_name, step):
        raise NotImplementedError

    def phase_finish(self, phase_name):
        raise NotImplementedError


def init_libnvinfer_plugins(logger, namespace):
    return True


def nptype(trt_type):
    return onnx.helper.tensor_dtype_to_np_dtype(trt_type).type


def _refuse(logger, message, result=None):
    logger.log(ILogger.Severity.ERROR, message)
    return result


def _axes(value):
    return [axis.dim_value or axis.dim_param for axis in value.type.tensor_type.shape.dim]


class INetworkDefinition:
    _model = None


class OnnxParser:
    def __init__(self, network, logger):
        self._network, self._errors = network, []

    def parse_from_file(self, model):
        assert isinstance(model, str)
        self._network._model = onnx.load(model)
        self._errors = tensorrt_faults(self._network._model)
        return not self._errors

    @property
    def num_errors(self):
        return len(self._errors)

    def get_error(self, index):
        return self._errors[index]


class IOptimizationProfile:
    def __init__(self):
        self._shapes = {}

    def set_shape(self, input, min, opt, max):
        assert all(0 <= a <= b <= c for a, b, c in zip(min, opt, max, strict=True))
        self._shapes[input] = min, max


class ITimingCache:
    def __init__(self, known):
        self._known = bytes(known)

    def serialize(self):
        return memoryview(self._known or b"timings")


class IBuilderConfig:
    progress_monitor = None

    def __init__(self):
        self._tf32, self._shapes, self._timings = True, {}, None

    def clear_flag(self, flag):
        self._tf32 &= flag is not BuilderFlag.TF32

    def set_memory_pool_limit(self, pool, pool_size):
        assert pool is MemoryPoolType.WORKSPACE and pool_size > 0

    def add_optimization_profile(self, profile):
        self._shapes = profile._shapes
        return 0

    def create_timing_cache(self, serialized_timing_cache):
        return ITimingCache(serialized_timing_cache)

    def set_timing_cache(self, cache, ignore_mismatch):
        if cache._known not in (b"", b"timings"):
            return False
        fake_cuda._count("warm timing caches", bool(cache._known))
        self._timings = cache
        return True

    def get_timing_cache(self):
        return self._timings


class Builder:
    def __init__(self, logger):
        _cuda._need_context()
        self._logger = logger

    def create_network(self, flags):
        assert flags == 1 << NetworkDefinitionCreationFlag.STRONGLY_TYPED
        return INetworkDefinition()

    def create_builder_config(self):
        return IBuilderConfig()

    def create_optimization_profile(self):
        return IOptimizationProfile()

    def build_serialized_network(self, network, config):
        _cuda._need_context()
        fake_cuda._count("builds")
        assert not config._tf32
        for value in network._model.graph.input:
            if str in map(type, _axes(value)) and value.name not in config._shapes:
                return _refuse(self._logger, f"{value.name} is missing from the profile")
        phase = "Timing {ForeignNode[/a...b]}"
        config.progress_monitor.phase_start(phase, None, 1)
        going = config.progress_monitor.step_complete(phase, 0)
        config.progress_monitor.phase_finish(phase)
        model = with_fp16_rounding(network._model).SerializeToString()
        return (
            memoryview(msgspec.msgpack.encode((_platform, config._shapes, model)))
            if going
            else None
        )


class Runtime:
    def __init__(self, logger):
        self._logger = logger

    def deserialize_cuda_engine(self, serialized_engine):
        _cuda._need_context()
        platform, shapes, model = msgspec.msgpack.decode(serialized_engine)
        if platform != _platform:
            return _refuse(self._logger, "the engine was built for another platform")
        return ICudaEngine(model, shapes, self._logger)


class ICudaEngine:
    def __init__(self, model, shapes, logger):
        graph = onnx.load_from_string(model).graph
        self._logger, self._profile, self._cpu = logger, shapes, CpuEngine(model, 1)
        self._axes = {value.name: _axes(value) for value in (*graph.input, *graph.output)}
        self._types = {v.name: v.type.tensor_type.elem_type for v in (*graph.input, *graph.output)}

    def get_tensor_dtype(self, name):
        return self._types[name]

    def create_execution_context(self):
        _cuda._need_context()
        return IExecutionContext(self)


class IExecutionContext:
    def __init__(self, engine):
        self._engine, self._shapes, self._addresses, self._inferred = engine, {}, {}, {}
        self._running = False

    def set_input_shape(self, name, shape):
        assert not self._running, "an execution context was shared between threads"
        assert type(shape) is tuple
        least, greatest = self._engine._profile.get(name, [self._engine._axes[name]] * 2)
        if not all(a <= n <= b for a, n, b in zip(least, shape, greatest, strict=True)):
            return _refuse(self._engine._logger, f"{name} is outside the profile", False)
        self._shapes[name] = shape
        return True

    def get_tensor_shape(self, name):
        engine = self._engine
        if set(self._shapes) != set(engine._cpu.inputs):
            return tuple(-1 if isinstance(axis, str) else axis for axis in engine._axes[name])
        named = {
            axis: length
            for tensor, shape in self._shapes.items()
            for axis, length in zip(engine._axes[tensor], shape, strict=True)
        }
        shape = tuple(named.get(axis, axis) for axis in engine._axes[name])
        if str not in map(type, shape):
            return shape
        if (key := tuple(self._shapes.values())) not in self._inferred:
            blank = {n: np.zeros(s, nptype(engine._types[n])) for n, s in self._shapes.items()}
            self._inferred[key] = {n: v.shape for n, v in engine._cpu.run(blank).items()}
        return self._inferred[key][name]

    def set_tensor_address(self, name, memory):
        assert type(memory) is int and memory % 256 == 0
        self._addresses[name] = memory
        return name in self._engine._types

    def execute_async_v3(self, stream_handle):
        _cuda._need_context()
        engine = self._engine
        if set(self._shapes) != set(engine._cpu.inputs):
            return _refuse(engine._logger, "an input's shape is not set", False)
        if set(self._addresses) != set(engine._types):
            return _refuse(engine._logger, "a tensor's address is not set", False)
        shapes = {name: self.get_tensor_shape(name) for name in engine._cpu.outputs} | self._shapes
        kinds = {name: np.dtype(nptype(kind)) for name, kind in engine._types.items()}
        sizes = {name: math.prod(shapes[name]) * kind.itemsize for name, kind in kinds.items()}
        self._running = True

        def work(memory):
            bound = {n: memory[n].view(kind).reshape(shapes[n]) for n, kind in kinds.items()}
            outputs = engine._cpu.run(bound)
            for name, values in outputs.items():
                assert values.shape == shapes[name]
                bound[name][...] = _miscompile(values) if _miscompile else values
            self._running = False
            return outputs

        _cuda._launch(stream_handle, {n: (self._addresses[n], sizes[n]) for n in kinds}, work)
        return True
