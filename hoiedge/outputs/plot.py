"""Line charts side by side, as SVG."""

from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path

from hoiedge.core.files import atomic

Line = Sequence[tuple[float, float]]
Panels = Mapping[str, Mapping[str, Line]]
"""By each chart's title, its lines by name."""

_WIDTH, _HEIGHT, _MARGIN = 240, 200, 48
_TICKS = 4
# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")


def _text(x: float, y: float, words: str, anchor: str = "middle", colour: str = "#222") -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"'
    return f'<text {place} fill="{colour}">{escape(words)}</text>'


def _chart(
    title: str, lines: Mapping[str, Line], colours: Mapping[str, str], axis: str, most: float | None
) -> list[str]:
    points = [point for line in lines.values() for point in line]
    right = most or max((x for x, _ in points), default=0) or 1
    top = most or max((y for _, y in points), default=0) or 1
    parts = [_text(_WIDTH / 2, -12, title), _text(_WIDTH / 2, _HEIGHT + 34, axis)]
    for share in (tick / _TICKS for tick in range(_TICKS + 1)):
        x, y = share * _WIDTH, (1 - share) * _HEIGHT
        parts += [
            f'<path d="M{x} 0V{_HEIGHT}M0 {y}H{_WIDTH}" stroke="#ddd"/>',
            _text(x, _HEIGHT + 16, f"{share * right:.3g}"),
            _text(-5, y + 4, f"{share * top:.2g}", "end"),
        ]
    for name, line in lines.items():
        path = " ".join(f"{x / right * _WIDTH:.1f},{(1 - y / top) * _HEIGHT:.1f}" for x, y in line)
        parts.append(f'<polyline points="{path}" stroke="{colours[name]}" stroke-width="2"/>')
    return parts


def write_plot(path: Path, panels: Panels, axis: str, most: float | None = None) -> None:
    """Both axes run from 0 to `most`, or to each chart's own greatest values."""
    names = dict.fromkeys(name for lines in panels.values() for name in lines)
    colours = {name: _COLOURS[k % len(_COLOURS)] for k, name in enumerate(names)}
    step = _WIDTH + _MARGIN + 16
    width, height = len(panels) * step + 110, max(_HEIGHT, 18 * len(names)) + 2 * _MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" fill="none"'
        ' font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="#fff"/>',
    ]
    for number, (title, lines) in enumerate(panels.items()):
        parts.append(f'<g transform="translate({_MARGIN + number * step} {_MARGIN})">')
        parts += [*_chart(title, lines, colours, axis, most), "</g>"]
    for row, (name, colour) in enumerate(colours.items()):
        parts.append(_text(len(panels) * step + 8, _MARGIN + 10 + 18 * row, name, "start", colour))
    with atomic(path) as draft:
        draft.write_text("\n".join([*parts, "</svg>\n"]), encoding="utf-8")
