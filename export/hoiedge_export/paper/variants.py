"""Writing each graph in several forms, and refusing any that strays from PyTorch."""

import logging
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np
import onnx
import torch

from hoiedge.backends.onnx_runtime import CpuEngine
from hoiedge.bundles.manifest import DEVICES, PRECISIONS, Device, Graph, Precision, Variant
from hoiedge.bundles.writer import BundleWriter
from hoiedge.core.arrays import Array
from hoiedge.core.engine import Engine
from hoiedge.errors import BundleError
from hoiedge_export.paper.graphs import TorchGraph
from hoiedge_export.paper.int8_preparation import conditioned
from hoiedge_export.paper.rewriting import centre_products
from hoiedge_export.precision import to_dynamic_int8, to_fp16, to_int8, with_fp16_rounding

log = logging.getLogger("hoiedge.export")

# The steps on each side of zero that `to_int8` gives a weight.
_CPU_LEVELS = 64
_TENSORRT_LEVELS = 127
# A relative error of 0.2 is a cosine of 0.98.
_RELATIVE: dict[Precision, float] = {"fp32": 1e-4, "fp16": 0.02, "int8": 0.2}
_BEARABLE = 0.12

Offers = Sequence[Mapping[str, Array]]


@dataclass(frozen=True)
class Form:
    precision: Precision
    devices: tuple[Device, ...]
    tiled: bool = False

    def __str__(self) -> str:
        devices = "any" if self.devices == DEVICES else "/".join(self.devices)
        return f"{self.precision} {devices}{', in parts' if self.tiled else ''}"


FP32 = Form("fp32", DEVICES)
FP32_CPU = Form("fp32", ("cpu",))
FP16 = Form("fp16", ("cuda", "tensorrt"))
INT8_CPU = Form("int8", ("cpu",))
INT8_TILED = Form("int8", ("cpu",), tiled=True)
"""The same graphs, fed by a feature map that was computed in parts."""
INT8_TENSORRT = Form("int8", ("tensorrt",))
FORMS = (INT8_CPU, FP32_CPU, FP16, FP32, INT8_TENSORRT)
"""In order of preference: a device's default is the first that names it."""


def choose_forms(precisions: Collection[str], devices: Collection[str]) -> list[Form]:
    """Plain FP32 is always among them: an engine is checked against it on the device."""
    return [
        form
        for form in FORMS
        if form == FP32
        or (form.precision in (*precisions, "fp32") and set(form.devices) & set(devices))
    ]


@dataclass(frozen=True)
class Difference:
    """How far a graph's outputs are from PyTorch's, counting the graphs that feed it."""

    role: str
    form: Form
    measure: str
    value: float
    limit: float

    def __str__(self) -> str:
        return (
            f"{self.role:<12}{self.form!s:<20}{self.measure:<20}"
            f"{self.value:8.1e}  (limit {self.limit:.1e})"
        )


def relative_error(found: Sequence[Array], expected: Sequence[Array]) -> float:
    """The worst of the tensors' errors, each as a share of the expected tensor's norm."""
    pairs = zip(found, expected, strict=True)
    return float(np.max([np.linalg.norm(a - b) / (np.linalg.norm(b) + 1e-12) for a, b in pairs]))


class EagerEngine:
    """A graph in PyTorch, as an engine."""

    def __init__(self, graph: TorchGraph) -> None:
        self.inputs, self.outputs = graph.inputs, graph.outputs
        self._module = graph.module.eval()

    @torch.no_grad()
    def run(self, offered: Mapping[str, Array]) -> dict[str, Array]:
        values = self._module(*(torch.tensor(offered[name]) for name in self.inputs))
        values = values if isinstance(values, tuple) else (values,)
        return {name: v.contiguous().numpy() for name, v in zip(self.outputs, values, strict=True)}


class Variants:
    """Writes a bundle's graphs."""

    def __init__(
        self, writer: BundleWriter, forms: Sequence[Form], report: Callable[[Difference], object]
    ) -> None:
        self.forms = forms
        self.graphs: dict[str, Graph] = {}
        self.can_tile = INT8_CPU in forms
        """Whether the CPU's INT8 has passed every check with its backbone run on parts."""
        self._writer = writer
        self._report = report

    def write(
        self, role: str, graph: TorchGraph, example: Mapping[str, Array], calibration: Offers
    ) -> Iterator[tuple[Form, Engine]]:
        """Store the graph's forms one by one. Yields, for each form, the engine that serves it."""
        exact = graph.trace(example)
        stored: dict[Form, Variant] = {}
        loaded = None
        for form in sorted(self.forms, key=lambda f: (PRECISIONS.index(f.precision), f != FP32)):
            if (model := _convert(graph, exact, form, example, calibration)) is not None:
                stored[form] = self._writer.add(role, model, form.precision, form.devices)
                del model
            stand_in = FP16 if form.precision == "int8" and FP16 in stored else FP32
            serves = stored.get(form) or stored[stand_in]
            if serves != loaded:
                loaded, engine = serves, self._engine(serves)
            yield form, engine
        variants = tuple(stored[form] for form in self.forms if form in stored)
        self.graphs[role] = Graph(variants, graph.dimensions, graph.batch, graph.resident)

    def _engine(self, variant: Variant) -> Engine:
        path = self._writer.folder / variant.file
        if "cpu" in variant.devices:
            return CpuEngine(path)
        return CpuEngine(with_fp16_rounding(onnx.load(path)).SerializeToString())

    def check_relative(self, role: str, form: Form, error: float, slack: float = 1) -> None:
        limit = slack * _RELATIVE[form.precision]
        self.check(Difference(role, form, "relative error", error, limit))

    def check(self, difference: Difference) -> None:
        self._report(difference)
        if difference.value <= difference.limit:
            return
        if difference.form.tiled:
            self.can_tile = False
        else:
            fix = {
                "int8": "calibrate on more video like your own, or export without --calibration",
                "fp16": "leave fp16 out of --precision",
                "fp32": "try another release of PyTorch or ONNX Runtime, and report this",
            }
            raise BundleError(
                f"no bundle was written: the {difference.form.precision} {difference.role} graph "
                f"is off ({difference.measure} {difference.value:.2g}, limit "
                f"{difference.limit:.2g}); {fix[difference.form.precision]}"
            )


def _convert(
    graph: TorchGraph,
    exact: onnx.ModelProto,
    form: Form,
    example: Mapping[str, Array],
    samples: Offers,
) -> onnx.ModelProto | None:
    """The graph in that form, or None where a plainer form serves."""
    if form == FP32:
        return exact
    if form == FP32_CPU:
        return replace(graph, module=graph.fp32_cpu()).trace(example) if graph.fp32_cpu else None
    if form == FP16:
        return to_fp16(exact)
    for_cpu = form == INT8_CPU
    if not (for_cpu or graph.convolutional):
        return None
    module = graph.int8_cpu().eval() if for_cpu and graph.int8_cpu else graph.module
    names = replace(graph, module=module).inputs
    calls = [[torch.tensor(sample[name]) for name in names] for sample in samples]
    centre_products(module, calls)
    if graph.convolutional:
        module = conditioned(module, calls, _CPU_LEVELS if for_cpu else _TENSORRT_LEVELS)
    model = replace(graph, module=module).trace(example)
    if graph.convolutional:
        model = _calibrated(graph, model, samples, symmetric=not for_cpu)
    products = [node.name for node in model.graph.node if node.op_type == "MatMul"]
    return to_dynamic_int8(model, products) if for_cpu and graph.int8_cpu and products else model


def _calibrated(
    graph: TorchGraph, model: onnx.ModelProto, samples: Offers, symmetric: bool
) -> onnx.ModelProto:
    """All in INT8 if these weights bear it; else with the first layers in floating point."""
    inputs = [{value.name: sample[value.name] for value in model.graph.input} for sample in samples]
    whole = to_int8(model, inputs, symmetric)
    if graph.robust_from is None:
        return whole
    engine = CpuEngine((with_fp16_rounding(whole) if symmetric else whole).SerializeToString())
    found, expected = (
        [value for sample in samples[:2] for value in runner.run(sample).values()]
        for runner in (engine, EagerEngine(graph))
    )
    if (error := relative_error(found, expected)) <= _BEARABLE:
        return whole
    log.info(
        "all in INT8 these weights lose too much (relative error %.2f), so the layers before %s "
        "stay in floating point",
        error,
        graph.robust_from,
    )
    names = (node.name for node in model.graph.node)
    first = list(takewhile(lambda name: f"/{graph.robust_from}/" not in name, names))
    return to_int8(model, inputs, symmetric, keep=first)
