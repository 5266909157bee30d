"""Writing each graph in several forms, and refusing any that strays from PyTorch."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import onnx
import torch

from hoiedge.arrays import Array
from hoiedge.backends.engine import Engine
from hoiedge.backends.onnx_runtime import CpuEngine
from hoiedge.bundles.manifest import DEVICES, PRECISIONS, Device, Graph, Precision
from hoiedge.bundles.writer import BundleWriter
from hoiedge.errors import BundleError
from hoiedge_export.paper.graphs import Part
from hoiedge_export.paper.rewriting import centre_products
from hoiedge_export.precision import to_dynamic_int8, to_fp16, to_int8, with_fp16_rounding

Offers = Sequence[Mapping[str, Array]]


@dataclass(frozen=True)
class Form:
    precision: Precision
    devices: tuple[Device, ...]

    def __str__(self) -> str:
        return f"{self.precision} {'any' if self.devices == DEVICES else '/'.join(self.devices)}"


FP32 = Form("fp32", DEVICES)
FP32_CPU = Form("fp32", ("cpu",))
FP16 = Form("fp16", ("cuda", "tensorrt"))
INT8_CPU = Form("int8", ("cpu",))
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


class Eager:
    """A part in PyTorch, as an engine."""

    def __init__(self, part: Part) -> None:
        self.inputs, self.outputs = part.inputs, part.outputs
        self._module = part.module.eval()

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
        self._writer = writer
        self._report = report

    def write(
        self, role: str, part: Part, example: Mapping[str, Array], calibration: Offers
    ) -> Iterator[tuple[Form, Engine]]:
        """Store the part's forms one by one. Yields, for each form, the engine that serves it."""
        exact = part.trace(example)
        samples = [{name: offer[name] for name in part.inputs} for offer in calibration]
        stored = {}
        for form in sorted(self.forms, key=lambda f: (PRECISIONS.index(f.precision), f != FP32)):
            if (model := _convert(part, exact, form, example, samples)) is not None:
                stored[form] = self._writer.add(role, model, form.precision, form.devices)
                del model
            stand_in = FP16 if form.precision == "int8" and FP16 in stored else FP32
            serves = stored.get(form) or stored[stand_in]
            path = self._writer.folder / serves.file
            if "cpu" in serves.devices:
                yield form, CpuEngine(path)
            else:
                yield form, CpuEngine(with_fp16_rounding(onnx.load(path)).SerializeToString())
        variants = tuple(stored[form] for form in self.forms if form in stored)
        self.graphs[role] = Graph(variants, part.dimensions, part.batch, part.resident)

    def check(self, difference: Difference) -> None:
        self._report(difference)
        if not difference.value <= difference.limit:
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
    part: Part, exact: onnx.ModelProto, form: Form, example: Mapping[str, Array], samples: Offers
) -> onnx.ModelProto | None:
    """The graph in that form, or None where a plainer form serves."""
    if form == FP32:
        return exact
    if form == FP32_CPU:
        return replace(part, module=part.fp32_cpu()).trace(example) if part.fp32_cpu else None
    if form == FP16:
        return to_fp16(exact)
    if form == INT8_TENSORRT:
        return to_int8(exact, samples, symmetric=True) if part.convolutional else None
    if not part.int8_cpu:
        return to_int8(exact, samples)
    module = part.int8_cpu().eval()
    centre_products(module, ([*map(torch.tensor, sample.values())] for sample in samples))
    model = replace(part, module=module).trace(example)
    if part.convolutional:
        model = to_int8(model, samples)
    return to_dynamic_int8(model, [n.name for n in model.graph.node if n.op_type == "MatMul"])
