"""From an ONNX file to a serialised engine."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress, TaskID

from hoiedge.backends.signature import GREATEST, LEAST, USUAL, Signature
from hoiedge.backends.tensorrt.gpu import Gpu
from hoiedge.core.files import atomic
from hoiedge.errors import DeviceError


def make_monitor(trt: Any, progress: Progress, cancelled: threading.Event) -> Any:
    """A bar for each of the builder's phases. TensorRT calls it from several threads."""
    tasks: dict[str, TaskID] = {}

    class Monitor(trt.IProgressMonitor):  # type: ignore[misc]
        def phase_start(self, phase: str, parent: str | None, steps: int) -> None:
            tasks[phase] = progress.add_task(escape(phase), total=steps)

        def step_complete(self, phase: str, step: int) -> bool:
            if (task := tasks.get(phase)) is not None:
                progress.update(task, completed=step + 1)
            return not cancelled.is_set()

        def phase_finish(self, phase: str) -> None:
            if (task := tasks.pop(phase, None)) is not None:
                progress.remove_task(task)

    return Monitor()


def build(gpu: Gpu, source: Path, signature: Signature, timings: Path) -> bytes:
    """The precision is the graph's own. `timings` keeps what TensorRT measured, for next time."""
    console, cancelled = Console(stderr=True), threading.Event()
    progress = Progress(console=console, transient=True, disable=not console.is_terminal)
    monitor = make_monitor(gpu.trt, progress, cancelled)

    def work() -> bytes:
        with gpu.current():
            return _build(gpu, source, signature, timings, monitor)

    # A build takes minutes in one call. In a thread of its own, Ctrl-C can reach us and end it.
    with progress, ThreadPoolExecutor(1, "hoiedge-build") as worker:
        try:
            return worker.submit(work).result()
        finally:
            cancelled.set()


def _build(gpu: Gpu, source: Path, signature: Signature, timings: Path, monitor: Any) -> bytes:
    trt = gpu.trt
    try:
        builder = trt.Builder(gpu.logger)
    except TypeError as error:  # the bindings' way of saying that it could not be made
        raise gpu.failure(f"start its builder on the {gpu.name}") from error
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, gpu.logger)
    if not parser.parse_from_file(str(source)):
        reasons = "; ".join(str(parser.get_error(k)) for k in range(parser.num_errors))
        gpu.errors.clear()  # the same again, which must not pass for the next failure's reasons
        raise DeviceError(f"TensorRT cannot read {source}: {reasons}; use the device 'cuda'")

    config = builder.create_builder_config()
    config.progress_monitor = monitor
    config.clear_flag(trt.BuilderFlag.TF32)  # or FP32 would have only FP16's digits
    # The default is all of the device's memory, which on a Jetson is also the system's.
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, gpu.memory // 4)
    if gpu.is_rtx:  # which by default builds for several GPUs, and leaves Turing out
        targets, (major, minor) = trt.ComputeCapability, gpu.capability
        config.num_compute_capabilities = 1
        config.set_compute_capability(getattr(targets, f"SM{major}{minor}", targets.CURRENT), 0)
    dynamic = [n for n, axes in signature.inputs.items() if any(isinstance(a, str) for a in axes)]
    if dynamic:
        profile = builder.create_optimization_profile()
        for name in dynamic:
            profile.set_shape(name, *(signature.shape(name, e) for e in (LEAST, USUAL, GREATEST)))
        if config.add_optimization_profile(profile) < 0:
            raise gpu.failure(f"use the manifest's dimensions for {signature.name}")

    timed = not gpu.is_rtx  # which measures nothing as it builds
    if timed:
        _use_timings(gpu, config, timings)
    if (plan := builder.build_serialized_network(network, config)) is None:
        raise gpu.failure(f"build {signature.name}")
    if timed:
        with atomic(timings) as draft:
            draft.write_bytes(config.get_timing_cache().serialize())
    return bytes(memoryview(plan))


def _use_timings(gpu: Gpu, config: Any, timings: Path) -> None:
    """Timings that are damaged, or from another device, are started afresh."""
    for known in (timings.read_bytes() if timings.exists() else b"", b""):
        timing_cache = config.create_timing_cache(known)
        if timing_cache is not None and config.set_timing_cache(timing_cache, False):
            return
    raise gpu.failure("start a timing cache")
