"""`hoiedge run`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from hoiedge.cli.options import parse_horizons

app = typer.Typer()


@app.command()
def run(
    sources: Annotated[list[str], Argument(help="Videos, images or folders of frames.")],
    model: Annotated[str, Option(help="'starter', or a bundle's folder.")] = "starter",
    device: Annotated[str, Option(help="auto, cpu, cuda or tensorrt.")] = "auto",
    output: Annotated[
        Path | None, Option(help="Write a JSON line per keyframe here; - is standard output.")
    ] = None,
    events: Annotated[Path | None, Option(help="Write events here, as .csv or .jsonl.")] = None,
    video: Annotated[Path | None, Option(help="Write the annotated video to this .mp4.")] = None,
    footage: Annotated[bool, Option(help="Show the picture under the annotations.")] = True,
    tracks: Annotated[
        Path | None, Option(help="Your own boxes, as JSON lines or MOTChallenge text.")
    ] = None,
    intent: Annotated[
        Path | None, Option(help="Also tell intention and task, with this model from `intent fit`.")
    ] = None,
    threshold: Annotated[float | None, Option(help="The least score reported.")] = None,
    classes: Annotated[str | None, Option(help="Keep only people and these: cup,bottle")] = None,
    predicates: Annotated[str | None, Option(help="Keep only these: hold,watch")] = None,
    horizons: Annotated[str | None, Option(help="Keep only these seconds ahead: 0,3")] = None,
    detector_rate: Annotated[float | None, Option(help="Detections a second.")] = None,
    keyframe_rate: Annotated[float | None, Option(help="Keyframes a second.")] = None,
    folder_rate: Annotated[
        float | None, Option(help="Frames a second in a folder of frames; 30 unless given.")
    ] = None,
    precision: Annotated[str | None, Option(help="fp32, fp16 or int8.")] = None,
    threads: Annotated[int | None, Option(help="Use at most this many threads a stage.")] = None,
) -> None:
    """Find who does what to which object."""
    from hoiedge.cli.job import Job
    from hoiedge.outputs.recorder import Targets
    from hoiedge.pipeline import Pipeline

    chosen_horizons = parse_horizons(horizons)
    targets = Targets(output, events, video, footage)
    job = Job(sources, targets, tracks, folder_rate, threads, also_read=[intent] if intent else [])
    pipeline = Pipeline(
        model,
        device,
        classes=classes,
        predicates=predicates,
        horizons=chosen_horizons,
        threshold=threshold,
        detector_rate=detector_rate,
        keyframe_rate=keyframe_rate,
        threads=threads,
        precision=precision,
        intent=intent,
    )
    raise typer.Exit(job.run(pipeline))
