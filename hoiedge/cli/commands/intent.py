"""`hoiedge intent`."""

import json
import math
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from hoiedge.cli.options import Overwrite

app = typer.Typer(
    name="intent", help="Where a person looks, why, and for which task.", no_args_is_help=True
)

Sources = Annotated[
    list[Path],
    Argument(help="Recordings, folders of them, or videos with a .csv of labels beside each."),
]
Bundle = Annotated[str, Option(help="What watches a video: 'starter', or a bundle's folder.")]
Device = Annotated[str, Option(help="auto, cpu, cuda or tensorrt.")]
Rate = Annotated[float | None, Option(help="Frames a second taken from a video.")]
Patches = Annotated[bool, Option(help="Learn what attended places look like (a 47 MB download).")]


@app.command()
def fit(
    sources: Sources,
    output: Annotated[Path, Option(help="Write the model here.")],
    overwrite: Overwrite = False,
    patches: Patches = True,
    bundle: Bundle = "starter",
    device: Device = "auto",
    keyframe_rate: Rate = None,
) -> None:
    """Learn tasks and intentions from labelled recordings or videos."""
    from hoiedge.cli.intent_job import IntentJob

    IntentJob(sources, bundle, device, keyframe_rate).fit(output, patches, overwrite)


@app.command()
def run(
    source: Annotated[Path, Argument(help="A recording or a video.")],
    model: Annotated[Path, Option(help="A file made by `hoiedge intent fit`.")],
    output: Annotated[
        Path | None, Option(help="Write a JSON line per frame here; - is standard output.")
    ] = None,
    timeline: Annotated[Path | None, Option(help="Draw the result in this .png.")] = None,
    overwrite: Overwrite = False,
    lag: Annotated[
        float, Option(min=0, help="Decide each frame this many seconds later; inf is at the end.")
    ] = math.inf,
    bundle: Bundle = "starter",
    device: Device = "auto",
    keyframe_rate: Rate = None,
) -> None:
    """Give each frame's attention, intention and task."""
    from hoiedge.cli.intent_job import IntentJob

    IntentJob([source], bundle, device, keyframe_rate).run(model, lag, output, timeline, overwrite)


@app.command("eval")
def evaluate(
    sources: Sources,
    model: Annotated[
        Path | None, Option(help="Score this. Without it, each subject is left out in turn.")
    ] = None,
    ablation: Annotated[bool, Option(help="Also score the terms apart.")] = True,
    as_json: Annotated[bool, Option("--json", help="Print JSON, not a table.")] = False,
    patches: Patches = True,
    bundle: Bundle = "starter",
    device: Device = "auto",
    keyframe_rate: Rate = None,
) -> None:
    """Score intention, task and attention against the labels."""
    from hoiedge.cli.intent_job import IntentJob
    from hoiedge.intent.fitting.scoring import as_text

    table = IntentJob(sources, bundle, device, keyframe_rate).score(model, patches, ablation)
    print(json.dumps(table, indent=1) if as_json else as_text(table))
