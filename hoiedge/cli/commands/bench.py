"""`hoiedge bench`."""

import logging
import math
from pathlib import Path
from time import perf_counter
from typing import Annotated

import typer
from typer import Argument, Option

from hoiedge.cli.options import parse_horizons
from hoiedge.errors import HoiEdgeError, UsageError

app = typer.Typer()
log = logging.getLogger(__name__)

_REFERENCES = ("torch", "torch-cached")
_MOST_OF_A_KIND = 1000


@app.command()
def bench(
    source: Annotated[str | None, Argument(help="A video; without one, a generated scene.")] = None,
    model: Annotated[
        str, Option(help="'starter', a bundle's folder, or 'paper' (on random weights).")
    ] = "starter",
    device: Annotated[str, Option(help="auto, cpu, cuda or tensorrt.")] = "auto",
    precision: Annotated[str | None, Option(help="fp32, fp16 or int8.")] = None,
    horizons: Annotated[
        str | None, Option(help="Seconds ahead, such as 0,3. All unless given; for 'paper', 0.")
    ] = None,
    people: Annotated[
        int | None, Option(min=0, max=_MOST_OF_A_KIND, help="In the generated scene; 2.")
    ] = None,
    objects: Annotated[
        int | None, Option(min=0, max=_MOST_OF_A_KIND, help="In the generated scene; 3.")
    ] = None,
    gaze: Annotated[
        bool | None, Option(help="Generated scene: run the gaze model. Off for the paper's model.")
    ] = None,
    detector: Annotated[
        bool | None, Option(help="Generated scene: run the detector. Off for the paper's model.")
    ] = None,
    fixed_camera: Annotated[
        bool, Option("--fixed-camera", help="Generated scene: only the people move.")
    ] = False,
    incremental: Annotated[bool, Option(help="Work only where the picture changed.")] = True,
    tracks: Annotated[Path | None, Option(help="The video's boxes, as for `run`.")] = None,
    seconds: Annotated[float, Option(help="Time at most this much of the video.")] = 8,
    threads: Annotated[int | None, Option(help="Use at most this many threads a stage.")] = None,
    against: Annotated[
        str | None, Option(help="Also time PyTorch: torch, or torch-cached (given our cache).")
    ] = None,
    weights: Annotated[
        Path | None, Option(help="For --against: the checkpoints that the bundle was made from.")
    ] = None,
    min_fps: Annotated[float | None, Option(help="Exit with 1 below this FPS.")] = None,
    min_speedup: Annotated[float | None, Option(help="Exit with 1 below this ratio.")] = None,
    json: Annotated[bool, Option("--json", help="Print JSON in place of a table.")] = False,
) -> None:
    """Measure speed, latency and memory."""
    if against not in (None, *_REFERENCES):
        raise UsageError(f"--against takes {' or '.join(_REFERENCES)}, not {against!r}")
    if not against and (min_speedup is not None or weights):
        raise UsageError("--min-speedup and --weights need --against torch")
    if source and (fixed_camera or {people, objects, gaze, detector} != {None}):
        raise UsageError(
            "--people, --objects, --gaze, --detector and --fixed-camera are for a generated scene"
        )
    if tracks and not source:
        raise UsageError("--tracks needs the video that they belong to")
    if not 0 < seconds < math.inf:
        raise UsageError(f"--seconds must be a number above 0, not {seconds}")
    if not all(least is None or least >= 0 for least in (min_fps, min_speedup)):
        raise UsageError("--min-fps and --min-speedup take a number from 0 up")
    chosen = parse_horizons(horizons)

    started = perf_counter()
    from dataclasses import replace

    import msgspec

    from hoiedge.backends.onnx_runtime import usable_cores
    from hoiedge.backends.select import open_backend
    from hoiedge.bench import machine, workloads
    from hoiedge.bench.agreement import agreement
    from hoiedge.bench.measure import measure
    from hoiedge.bench.report import Comparison, Report, SceneSize, print_report
    from hoiedge.bench.scene import GeneratedScene
    from hoiedge.bench.seeded import seeded_paper
    from hoiedge.bundles.manifest import PRECISIONS
    from hoiedge.bundles.starter import open_model
    from hoiedge.cli.baselines import choose_baseline, is_published
    from hoiedge.formats.tracks import read_tracks
    from hoiedge.pipeline import Pipeline
    from hoiedge.sources.recorded import first_frame

    importing = perf_counter() - started
    if precision not in (None, *PRECISIONS):
        raise UsageError(f"--precision takes one of {', '.join(PRECISIONS)}, not {precision!r}")
    if source:
        first_frame(source)
    given = read_tracks(tracks, source) if tracks and source else None
    if model == "paper" and not Path(model).exists():
        model, chosen = str(seeded_paper(open_backend(device).device)), chosen or [0]
    manifest = open_model(model).manifest
    # Unless asked, the published model is timed from given tracks and gaze to predicates.
    whole = not is_published(manifest)
    if detector and manifest.detector is None:
        raise UsageError(f"{model} has no detector; leave out --detector")
    detect = whole and manifest.detector is not None if detector is None else detector

    started = perf_counter()
    pipeline = Pipeline(
        model,
        device,
        horizons=chosen,
        threads=threads,
        precision=precision,
        incremental=incremental,
        allow_seeded=True,
    )
    startup = importing + perf_counter() - started
    settings, window = pipeline.settings, manifest.relations.window
    if source:
        workload = workloads.recorded(source, seconds, given, threads)
    else:
        counts = 2 if people is None else people, 3 if objects is None else objects
        scene = GeneratedScene(*counts, manifest.relations.classes, fixed=fixed_camera)
        heatmaps = not (whole if gaze is None else gaze)
        workload = workloads.generated(
            scene, seconds, settings.keyframe_rate, window, detect, heatmaps
        )
    cores = threads or usable_cores()
    baseline = None
    if against:
        filling = 0 if source else window - 1
        baseline = choose_baseline(pipeline, against != "torch", weights, cores, filling)
        if not whole:  # so that every probability is compared
            settings = replace(settings, threshold=0)

    timing, results = measure(pipeline.models, settings, workload)
    report = Report(
        model=manifest.name,
        weights=manifest.weights,
        device=pipeline.device,
        threads=cores,
        precision=pipeline.engines.precisions,
        horizons=sorted(settings.horizons),
        scene=SceneSize.of(results),
        startup_seconds=startup,
        peak_memory_mb=machine.peak_memory_mb(),
        hardware=machine.hardware(pipeline.device),
        versions=machine.versions(),
        timing=timing,
    )
    misses = []
    if min_fps is not None and timing.fps < min_fps:
        misses.append(f"{timing.fps:.4g} FPS is below --min-fps {min_fps:g}")
    if baseline and against:
        log.info("%.1f FPS; now timing %s", timing.fps, baseline.description)
        theirs, expected = measure(baseline.load(), settings, workload)
        speedup = theirs.seconds / timing.seconds
        # With given tracks, nothing that the starter's reference computes reaches the results.
        comparable = not whole or (source and not tracks)
        agreed = agreement(results, expected, settings.threshold) if comparable else None
        comparison = Comparison(against, baseline.description, speedup, agreed, theirs)
        report = replace(report, reference=comparison)
        if min_speedup is not None and speedup < min_speedup:
            misses.append(f"{speedup:.4g}x is below --min-speedup {min_speedup:g}")
    if json:
        print(msgspec.json.encode(report).decode())
    else:
        print_report(report)
    if misses:
        raise HoiEdgeError("; ".join(misses))
