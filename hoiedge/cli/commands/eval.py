"""`hoiedge eval`."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option
from typer.core import TyperGroup

from hoiedge.cli.options import Labels, Overwrite, parse_horizons
from hoiedge.errors import UsageError


class _InteractionsByDefault(TyperGroup):
    """`hoiedge eval LABELS` is `hoiedge eval interactions LABELS`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        named = not args or args[0] in (*self.commands, "--help")
        return super().parse_args(ctx, args if named else ["interactions", *args])


app = typer.Typer(
    name="eval",
    cls=_InteractionsByDefault,
    help="Score a model against labelled data. `hoiedge eval LABELS` scores interactions.",
    no_args_is_help=True,
)


@app.command()
def interactions(
    labels: Labels,
    model: Annotated[
        str | None, Option(help="Run this model: 'starter', the default, or a bundle's folder.")
    ] = None,
    predictions: Annotated[
        Path | None, Option(help="Score this output of `hoiedge run` in place of a model.")
    ] = None,
    mode: Annotated[
        str | None,
        Option(help="oracle, the default, gives the model the true boxes; detection does not."),
    ] = None,
    videos: Annotated[
        Path | None, Option(help="The folder of the videos or frames, if not beside the labels.")
    ] = None,
    horizons: Annotated[str | None, Option(help="Only these seconds ahead: 0,3")] = None,
    predicates: Annotated[str | None, Option(help="Only these: hold,watch")] = None,
    threshold: Annotated[float, Option(help="For the top-k measures and Recall@K.")] = 0.3,
    top: Annotated[int, Option(help="Triplets per person in the top-k measures.")] = 5,
    per_class: Annotated[bool, Option("--per-class", help="Also print each class's AP.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print everything as JSON.")] = False,
    plot: Annotated[
        Path | None, Option(help="Draw the top-k measures against the threshold in this .svg.")
    ] = None,
    overwrite: Overwrite = False,
    skip_bad: Annotated[
        bool, Option("--skip-bad", help="Leave out bad labels with a warning.")
    ] = False,
    device: Annotated[str, Option(help="auto, cpu, cuda or tensorrt.")] = "auto",
    precision: Annotated[str | None, Option(help="fp32, fp16 or int8.")] = None,
) -> None:
    """Score interactions: mAP, the person-wise top-k measures and Recall@K."""
    from hoiedge.evaluation import report
    from hoiedge.evaluation.evaluate import Evaluation
    from hoiedge.formats.datasets.reading import Reader
    from hoiedge.outputs.kinds import PLOT
    from hoiedge.outputs.paths import check_outputs
    from hoiedge.pipeline import Pipeline

    if predictions and (model or mode):
        raise UsageError("--predictions are scored as they are; leave out --model and --mode")
    if (mode := (mode or "oracle").lower()) not in ("oracle", "detection"):
        raise UsageError(f"--mode takes oracle or detection, not {mode!r}")
    if plot and plot.suffix.lower() != ".svg":
        raise UsageError(f"the plot is SVG; name it {plot.stem}.svg")
    check_outputs([(plot, PLOT)] if plot else [], labels, overwrite)
    chosen = parse_horizons(horizons)
    reader = Reader(videos, predicates=predicates or "", skip_bad=skip_bad)
    if predictions:
        scores = Evaluation(reader.read(labels), threshold, top).of_file(predictions, chosen)
    else:
        pipeline = Pipeline(
            model or "starter", device, horizons=chosen, threshold=0, precision=precision
        )
        dataset = replace(reader, rate=pipeline.settings.keyframe_rate).read(labels)
        scores = Evaluation(dataset, threshold, top).of_model(pipeline, mode == "oracle", skip_bad)
    if as_json:
        print(json.dumps(report.to_dict(scores, top)))
    else:
        print(report.summary_table(scores, top))
        if per_class:
            print(f"\n{report.class_table(scores)}")
    if plot:
        report.plot_thresholds(plot, scores, top)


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
