"""A benchmark's figures with all that they depend on, as JSON or as a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from rich import box
from rich.console import Console
from rich.table import Table

from hoiedge.bench.agreement import Agreement
from hoiedge.bench.measure import Latency, Timing
from hoiedge.results import PERSON, Result


@dataclass(frozen=True)
class SceneSize:
    """The counts are means over the keyframes."""

    source: str
    size: tuple[int, int]
    people: float
    objects: float

    @classmethod
    def of(cls, keyframes: Sequence[Result]) -> "SceneSize":
        people = fmean(sum(e.label == PERSON for e in r.entities) for r in keyframes)
        entities = fmean(len(r.entities) for r in keyframes)
        return cls(keyframes[0].source, keyframes[0].size, people, entities - people)


@dataclass(frozen=True)
class Comparison:
    against: str
    description: str
    speedup: float
    agreement: Agreement | None
    timing: Timing


@dataclass(frozen=True, kw_only=True)
class Report:
    format: int = 1
    model: str
    weights: str
    device: str
    threads: int
    precision: Mapping[str, str]
    """Per graph."""
    horizons: Sequence[float]
    hardware: Mapping[str, str | int]
    versions: Mapping[str, str]
    scene: SceneSize
    startup_seconds: float
    peak_memory_mb: float | None
    """Before the reference was loaded."""
    timing: Timing
    reference: Comparison | None = None


def _listed(values: Mapping[str, object]) -> str:
    return ", ".join(f"{name} {value}" for name, value in values.items())


def _facts(report: Report) -> dict[str, str]:
    scene, timing = report.scene, report.timing
    seeded = "; SEEDED weights: the timing is real, the answers mean nothing"
    precisions = set(report.precision.values())
    memory = f"{report.peak_memory_mb:.0f} MB" if report.peak_memory_mb else "unknown"
    facts = {
        "model": f"{report.model}, horizons {','.join(f'{h:g}' for h in report.horizons)}"
        + (seeded if report.weights == "seeded" else ""),
        "device": f"{report.device}, {report.threads} threads",
        "precision": _listed(report.precision) if len(precisions) > 1 else precisions.pop(),
        "hardware": _listed(report.hardware),
        "versions": _listed(report.versions),
        "input": f"{scene.source}, {scene.size[0]}x{scene.size[1]}, {scene.people:.3g} people and "
        f"{scene.objects:.3g} objects, {timing.frames} frames, {timing.keyframes} keyframes",
        "start-up": f"{report.startup_seconds:.1f} s; warm-up {timing.warm_up_seconds:.1f} s",
        "peak memory": memory,
        "speed": f"{timing.fps:.1f} FPS, {timing.real_time:.1f}x real time",
    }
    if timing.recomputed is not None:
        facts["recomputed"] = f"{timing.recomputed:.0%} of the picture a pass of the backbone"
    if reference := report.reference:
        facts["reference"] = f"{reference.timing.fps:.3g} FPS: {reference.description}"
        facts["speed-up"] = f"{reference.speedup:.1f}x"
        if (agreed := reference.agreement) and agreed.largest_difference is not None:
            facts["difference"] = (
                f"largest {agreed.largest_difference:.2g}, mean {agreed.mean_difference:.2g}, "
                f"over the {agreed.matched_entities:.0%} of entities that both have"
            )
    return facts


def _stages(report: Report) -> Table:
    timing, other = report.timing, report.reference and report.reference.timing
    table = Table("stage", box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for name in ("runs/video s", "FPS", "p50 ms", "p95 ms", "p99 ms", *["speed-up"] * bool(other)):
        table.add_column(name, justify="right")

    def add(name: str, rate: float, latency: Latency, fps: float, ratio: float | None) -> None:
        figures = rate, fps, latency.p50, latency.p95, latency.p99
        table.add_row(name, *(f"{v:.1f}" for v in figures), *([f"{ratio:.1f}x"] if ratio else []))

    for name, stage in timing.stages.items():
        theirs = other.stages.get(name) if other else None
        ratio = theirs.seconds / stage.seconds if theirs else None
        add(name, stage.rate, stage.latency_ms, stage.fps, ratio)
    if timing.keyframes < timing.frames:
        latency = timing.keyframe_latency_ms
        add(
            "a keyframe", timing.keyframes / timing.video_seconds, latency, 1e3 / latency.mean, None
        )
    ratio = report.reference.speedup if report.reference else None
    add("end to end", timing.frames / timing.video_seconds, timing.latency_ms, timing.fps, ratio)
    return table


def print_report(report: Report) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    facts = Table.grid(padding=(0, 2))
    facts.add_column(no_wrap=True)
    facts.add_column(overflow="fold")
    for row in _facts(report).items():
        facts.add_row(*row)
    console.print(facts, "", _stages(report))
