"""Comparing an engine with its FP32 graph, on inputs made up for the purpose."""

import logging
import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from msgspec import structs

from hoiedge.backends.onnx_runtime import CpuEngine
from hoiedge.backends.signature import USUAL, Signature
from hoiedge.bundles.manifest import Precision
from hoiedge.core.arrays import Array, Image
from hoiedge.core.engine import Engine
from hoiedge.errors import DeviceError
from hoiedge.kernels import assign

log = logging.getLogger(__name__)

_LIMITS: dict[Precision, float] = {"fp32": 0.005, "fp16": 0.05, "int8": 0.05}
"""Of each output. INT8 is also allowed twice what its graph loses in that output on the CPU."""
_CEILING = 0.6
"""No allowance goes beyond this: a constant output is not much further off."""
_SWAPPED = 0.05
"""The share of a ranked output that rounding may replace with other rows."""
_PICTURE_AXES = ("height", "width", "rows", "columns")
_FRAME = np.array([640, 480], np.float32)


def allowed(precision: Precision, ranked: bool = False) -> float:
    """A row that rounding swaps for another may, through attention, move all the rest."""
    return _LIMITS[precision] * (2 if ranked else 1)


def picture(height: int, width: int, seed: int = 0) -> Image:
    """Noise at every scale, as in a photograph, and with no flat area where scores would tie."""
    random = np.random.default_rng(seed)
    layers = (random.standard_normal((n, n, 3), np.float32) for n in (3, 7, 19, 53, 149))
    total = sum(cv2.resize(layer, (width, height)) for layer in layers)
    return np.asarray(118 + 36 * total).clip(0, 255).astype(np.uint8)


def probe(signature: Signature, extent: int) -> dict[str, Array]:
    """Inputs of the LEAST, USUAL or GREATEST shapes, with values that any graph can take."""
    random = np.random.default_rng(extent)
    rows = min([2, *(sizes[extent] for sizes in signature.graph.dimensions.values())])
    inputs = {}
    for name in signature.inputs:
        shape, kind = signature.shape(name, extent), signature.types[name]
        values: Array
        if kind == np.uint8 and len(shape) >= 3 and shape[-1] == 3:
            count = math.prod(shape[:-3])
            values = np.array([picture(shape[-3], shape[-2], seed) for seed in range(count)])
        elif kind.kind != "f":
            values = random.integers(rows, size=shape)  # they index other tensors
        elif name == "size":
            values = _FRAME
        elif shape[-1:] == (4,) and ("box" in name or name == "regions"):
            corners = random.uniform([0, 0, 0.55, 0.55], [0.45, 0.45, 1, 1], shape)
            values = corners * (np.tile(_FRAME, 2) if name in ("boxes", "regions") else 1)
        elif 1 <= len(shape) <= 2:
            # These may be masks over the window, whose last keyframe is always there.
            values = random.random(shape) < 0.75
            values[..., -1] = True
        else:
            values = np.asarray(random.random(shape))
        inputs[name] = values.astype(kind).reshape(shape)
    return inputs


def difference(
    found: Mapping[str, Array], expected: Mapping[str, Array], ranked: bool = False
) -> tuple[str, float]:
    """The output that is furthest off, and its error."""
    return max(_errors(found, expected, ranked).items(), key=lambda item: item[1])


def _errors(
    found: Mapping[str, Array], expected: Mapping[str, Array], ranked: bool
) -> dict[str, float]:
    """Each output's mean error as a share of how much it varies. Ranked rows are matched first."""
    for name, values in expected.items():
        if (
            found[name].shape != values.shape
            or (np.isfinite(values) > np.isfinite(found[name])).any()
        ):
            return {name: math.inf}
    lengths = {values.shape[:1] for values in expected.values()}
    if not ranked or len(lengths) != 1 or lengths & {(), (0,)}:
        return {name: _error(found[name], values) for name, values in expected.items()}
    ours, theirs, weights = _matched(found, expected)
    # Through attention, one swapped row moves the other rows' scores far more than their boxes.
    return {
        name: _error(found[name][ours], values[theirs], weights) / (2 if name == "scores" else 1)
        for name, values in expected.items()
    }


def _error(found: Array, expected: Array, row_weights: Array | float = 1.0) -> float:
    known = np.isfinite(expected)
    if not known.any():
        return 0.0
    weights = (np.ones(known.shape).T * row_weights).T[known]
    found, expected = found[known], expected[known]
    if expected.dtype.kind != "f":
        # On a made-up picture many classes nearly tie, so some are bound to change.
        return float(np.average(found != expected, weights=weights)) / 3
    # Rounding goes with a value's size, and a score of 0.00001 need not be exact.
    spread = np.abs(expected - expected.mean()).mean() + 0.1 * np.abs(expected).mean() + 1e-3
    return float(np.average(np.abs(found - expected), weights=weights) / spread)


def _matched(found: Mapping[str, Array], expected: Mapping[str, Array]) -> tuple[Array, ...]:
    """The rows of each side that belong together, and how much each of those pairs counts."""
    rows = [
        np.column_stack([side[n].reshape(len(side[n]), -1) for n in expected])
        for side in (found, expected)
    ]
    rows = [np.nan_to_num(table, posinf=0, neginf=0) for table in rows]
    distances = np.stack([np.abs(rows[1] - row).sum(1) for row in rows[0]])
    ours, theirs = assign(distances)
    # Rows that only pad both outputs would dilute every error.
    if (real := rows[0][ours].any(1) | rows[1][theirs].any(1)).any():
        ours, theirs = ours[real], theirs[real]
    # A detector's few confident rows count as much as all the rest.
    weights = np.full(len(ours), 1 / len(ours))
    if "scores" in expected:
        scores = np.fmax(found["scores"][ours], expected["scores"][theirs]).clip(1e-6)
        weights = (weights + scores**2 / (scores**2).sum()) / 2
    order = np.argsort(-distances[ours, theirs])
    kept = order[weights[order].cumsum() > _SWAPPED]
    return ours[kept], theirs[kept], weights[kept]


def _resized(signature: Signature) -> Signature:
    """With other usual sizes, which show a shape that was baked into the engine.

    Pictures stay of a real size: in a tiny one, rounding alone takes half of the allowance.
    """
    sizes = {}
    for axis, (least, usual, greatest) in signature.graph.dimensions.items():
        smaller = max(least, usual * 3 // 4) if axis in _PICTURE_AXES else least
        sizes[axis] = least, smaller if smaller < usual else min(usual + 1, greatest), greatest
    return replace(signature, graph=structs.replace(signature.graph, dimensions=sizes))


def verify(
    engine: Engine, signature: Signature, precision: Precision, source: Path, exact: Path
) -> float:
    """The difference between an engine made from `source` and the FP32 graph `exact` on the CPU."""
    on_cpu = cache(CpuEngine)
    worst = 0.0
    for sized in (signature, _resized(signature))[: 1 + bool(signature.graph.dimensions)]:
        inputs = probe(sized, USUAL)
        expected = on_cpu(exact).run(inputs)
        if sized is signature and not any(values.any() for values in expected.values()):
            log.warning(
                "%s finds nothing in made-up inputs, so its engine is unchecked", source.name
            )
        found = {name: np.asarray(value) for name, value in engine.run(inputs).items()}
        errors = _errors(found, expected, signature.ranked)
        limits = dict.fromkeys(errors, allowed(precision, signature.ranked))
        if precision == "int8" and any(errors[name] > limits[name] for name in errors):
            inherent = _errors(on_cpu(source).run(inputs), expected, signature.ranked)
            limits = {n: min(limits[n] + 2 * inherent.get(n, 0), _CEILING) for n in errors}
        output = max(errors, key=lambda name: errors[name] / limits[name])
        error, limit = errors[output], limits[output]
        if error > limit:
            amount = f"by {error:.1%}, over {limit:.1%}" if error < math.inf else "beyond measure"
            fix = {
                "int8": "use the precision fp16",
                "fp16": "use the precision fp32",
                "fp32": "use the device 'cuda', or another release of TensorRT",
            }
            raise DeviceError(
                f"the engine for {signature.name} was refused: its output {output} differs from "
                f"the FP32 graph's {amount}; {fix[precision]}"
            )
        worst = max(worst, *errors.values())
    return worst
