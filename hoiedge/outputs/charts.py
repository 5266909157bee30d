"""Line charts and timelines, as SVG where the file is named so, and else as PNG."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from hoiedge.core.files import atomic
from hoiedge.results import Point

_MAKER = {"svg": {"Creator": "hoiedge", "Date": None}, "png": {"Software": "hoiedge"}}
# Users' names stay text: searchable in SVG, and never read as formulas.
_STYLE = {"svg.fonttype": "none", "text.parse_math": False, "axes.grid": True, "grid.alpha": 0.4}


class Bar(NamedTuple):
    lane: str
    start: float
    end: float
    height: float
    """0 to 1."""


@contextmanager
def _figure(path: Path, width: float, height: float) -> Iterator[Any]:
    """A figure of that size in inches, which is saved after the block."""
    from matplotlib import figure, style  # slow to import

    with style.context(["default", "tableau-colorblind10", _STYLE]), atomic(path) as draft:
        yield (drawn := figure.Figure((width, height), layout="constrained"))
        kind = "svg" if path.suffix.lower() == ".svg" else "png"
        drawn.savefig(draft, format=kind, metadata=_MAKER[kind])


def write_plot(
    path: Path,
    panels: Mapping[str, Mapping[str, Sequence[Point]]],
    axis: str,
    most: float | None = None,
) -> None:
    """A chart per title, each with the same named lines. Both axes start at 0."""
    with _figure(path, 3.2 * len(panels) + 1, 3) as figure:
        for column, (title, lines) in enumerate(panels.items(), 1):
            axes = figure.add_subplot(1, len(panels), column, title=title, xlabel=axis)
            for name, line in lines.items():
                axes.plot([x for x, _ in line], [y for _, y in line], ".-", label=name)
            axes.set(xlim=(0, most), ylim=(0, most))
        figure.legend(handles=axes.lines, loc="outside right center")


def write_timeline(path: Path, bars: Sequence[Bar], start: float, end: float) -> None:
    """A lane per name, in order of first appearance."""
    lanes = list(dict.fromkeys(bar.lane for bar in bars)) or ["nobody seen"]
    with _figure(path, 12, 0.6 + 0.26 * len(lanes)) as figure:
        axes = figure.add_subplot(xlim=(start, end), xlabel="seconds", axisbelow=True)
        axes.set_yticks(range(len(lanes)), [lane[:60] for lane in lanes])
        axes.set_ylim(len(lanes) - 0.5, -0.5)
        for row, lane in enumerate(lanes):
            own = [bar for bar in bars if bar.lane == lane]
            times = [time for bar in own for time in (bar.start, bar.start, bar.end, bar.end)]
            tops = [row + 0.4 - 0.8 * bar.height * up for bar in own for up in (0, 1, 1, 0)]
            axes.fill_between(times, row + 0.4, tops, linewidth=0)
