"""Scores by horizon as tables, JSON and a plot."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from hoiedge.evaluation.metrics import RECALL_AT, Scores
from hoiedge.outputs.charts import write_plot

ByHorizon = Mapping[float, Scores]

_MEASURES = {"recall": "recall", "precision": "precision", "accuracy": "accuracy", "f1": "F1"}


def horizon_name(horizon: float) -> str:
    return f"in {horizon:g} s" if horizon else "now"


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.2f}"


def _table(rows: Sequence[Sequence[str]], names: int) -> str:
    """The first `names` columns are set to the left, and the figures after them to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if k < names else cell.rjust(width)
            for k, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in rows
    )


def summary_table(scores: ByHorizon, top: int) -> str:
    names = (
        *("per cent", "mAP full", "mAP rare", "mAP non-rare"),
        *(f"top-{top} {name}" for name in _MEASURES.values()),
        *(f"Recall@{k}" for k in RECALL_AT),
        "keyframes",
    )
    columns = []
    for horizon, one in scores.items():
        person = (getattr(one.person, measure) for measure in _MEASURES)
        shares = one.map_full, one.map_rare, one.map_non_rare, *person, *one.recall_at.values()
        columns.append((horizon_name(horizon), *map(_percent, shares), str(one.keyframes)))
    return _table(list(zip(names, *columns, strict=True)), 1)


def class_table(scores: ByHorizon) -> str:
    rows = [
        (horizon_name(horizon), c.predicate, c.object, str(c.instances), _percent(c.ap))
        for horizon, one in scores.items()
        for c in one.classes
    ]
    return _table([("horizon", "predicate", "object", "instances", "AP"), *rows], 3)


def to_dict(scores: ByHorizon, top: int) -> dict[str, Any]:
    horizons = [{"horizon": horizon, **asdict(one)} for horizon, one in scores.items()]
    return {"format": 1, "top": top, "horizons": horizons}


def plot_thresholds(path: Path, scores: ByHorizon, top: int) -> None:
    panels = {
        f"person-wise top-{top} {title}": {
            horizon_name(horizon): [
                (point.threshold, value)
                for point in one.curve
                if (value := getattr(point, measure)) is not None
            ]
            for horizon, one in scores.items()
        }
        for measure, title in _MEASURES.items()
    }
    write_plot(path, panels, "threshold", 1)
