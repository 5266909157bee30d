"""`hoiedge eval`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from hoiedge.errors import UsageError

app = typer.Typer(name="eval", help="Score a model against labelled data.", no_args_is_help=True)


@app.command()
def gaze(
    data: Annotated[Path, Argument(help="A folder with labels.jsonl and images/.")],
    model: Annotated[str, Option(help="'starter', or a bundle's folder.")] = "starter",
    device: Annotated[str, Option(help="auto, cpu, cuda or tensorrt.")] = "auto",
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Score gaze following: distance, angle and AUC."""
    from hoiedge.evaluation.gaze import GazeScores, pictures, read_labels
    from hoiedge.pipeline import Pipeline

    labels, pipeline, scores = read_labels(data), Pipeline(model, device), []
    if pipeline.bundle.manifest.gaze is None:
        raise UsageError(f"{model} has no gaze model")
    for label, image in pictures(data, labels):
        result = pipeline.stream().push(image, 0, [label.person()])
        scores.append(GazeScores.of(label, result.entities[0], result.size))
    figures = {"people": len(scores), **asdict(GazeScores.mean(scores))}
    if as_json:
        print(json.dumps(figures))
    else:
        print("\n".join(f"{name:<16}{round(value, 3)}" for name, value in figures.items()))
