"""`hoiedge train`."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from hoiedge.cli.options import Labels, choices, parse_horizons, parse_names
from hoiedge.errors import UsageError, needs_extra

app = typer.Typer()
log = logging.getLogger("hoiedge.train")


@app.command()
def train(
    labels: Labels,
    output: Annotated[
        Path | None, Option(help="The bundle's folder. The same command resumes a stopped run.")
    ] = None,
    validation: Annotated[
        list[Path] | None,
        Option(help="Other videos' labels, to score each epoch; once per file."),
    ] = None,
    videos: Annotated[
        Path | None, Option(help="The folder of the videos or frames, if not beside the labels.")
    ] = None,
    check: Annotated[bool, Option("--check", help="Only check the labels and count them.")] = False,
    skip_bad: Annotated[
        bool, Option("--skip-bad", help="Leave out bad labels with a warning.")
    ] = False,
    predicates: Annotated[str | None, Option(help="Learn only these: hold,watch")] = None,
    horizons: Annotated[str, Option(help="Seconds ahead, a model for each: 0,1,3")] = "0",
    size: Annotated[str | None, Option(help="edge, the default, or paper.")] = None,
    start: Annotated[
        Path | None,
        Option("--from", help="Fine-tune an earlier run, or a checkpoint such as f0_final.pt."),
    ] = None,
    base: Annotated[
        str, Option(help="The model whose detector and gaze to use: 'starter', or a bundle.")
    ] = "starter",
    detector: Annotated[
        str | None, Option(help="Your own: an Ultralytics .pt, a YOLO .onnx or a hub name.")
    ] = None,
    detector_classes: Annotated[
        str | None, Option(help="Its classes in order, in place of its own names: person,crate")
    ] = None,
    backbone: Annotated[str | None, Option(help="An ImageNet ResNet's hub name or file.")] = None,
    short_side: Annotated[int | None, Option(help="Of a frame, as the backbone sees it.")] = None,
    width: Annotated[int | None, Option(help="Of a pair's token; the paper's is 1736.")] = None,
    window: Annotated[int | None, Option(help="Keyframes that the model sees at once.")] = None,
    keyframe_rate: Annotated[float | None, Option(help="Keyframes a second.")] = None,
    epochs: Annotated[int | None, Option(help="25 unless given.")] = None,
    batch: Annotated[int | None, Option(help="Windows in a step; 16 unless given.")] = None,
    windows: Annotated[
        int | None, Option(help="Windows per video and epoch; all unless given.")
    ] = None,
    learning_rate: Annotated[float | None, Option(help="At its peak.")] = None,
    seed: Annotated[int, Option(help="For the first weights and the order of windows.")] = 0,
    flip: Annotated[bool, Option(help="Also learn from mirrored windows.")] = True,
    gaze: Annotated[bool, Option(help="Use where people look.")] = True,
    precision: Annotated[str, Option(help="Beside fp32, export these of fp16,int8.")] = "fp16",
    device: Annotated[str, Option(help="auto, cpu or cuda.")] = "auto",
) -> None:
    """Train a model on your own classes and predicates. It ends in a bundle."""
    from hoiedge.backends.onnx_runtime import import_onnxruntime
    from hoiedge.bundles.manifest import PRECISIONS
    from hoiedge.bundles.starter import open_model
    from hoiedge.bundles.writer import check_new
    from hoiedge.evaluation.splits import check_frames, read_splits
    from hoiedge.formats.datasets.reading import Reader
    from hoiedge.settings import rate

    reader = Reader(videos, rate("keyframe", keyframe_rate, 1), predicates or "", skip_bad)
    if check:
        for name, split in read_splits(reader, labels, validation or ()).items():
            check_frames(split, skip_bad)
            print(f"{name}: {split.summary()}")
        return
    if output is None:
        raise UsageError("name the bundle's folder with --output, or only --check the labels")
    check_new(output)
    import_onnxruntime()
    if size and start:
        raise UsageError("a model that is fine-tuned keeps its size; leave out --size")
    if detector_classes and not detector:
        raise UsageError("--detector-classes names the classes of a --detector; give that too")
    precisions = choices("--precision", precision, PRECISIONS)
    if backbone and Path(backbone).is_file():  # a later run may fine-tune from another folder
        backbone = str(Path(backbone).resolve())
    given: dict[str, Any] = {
        "backbone": backbone,
        "horizons": tuple(parse_horizons(horizons) or ()),
        **{"short_side": short_side, "width": width, "window": window, "epochs": epochs},
        **{"batch": batch, "windows": windows, "learning_rate": learning_rate, "seed": seed},
        **{"keyframe_rate": keyframe_rate, "flip": flip, "gaze": gaze},
    }
    splits = read_splits(reader, labels, validation or ())
    for name, split in splits.items():
        log.info("%s: %s", name, split.summary())
    with needs_extra("export", "training"):
        from hoiedge_export.assembly import Perception
        from hoiedge_export.detectors.pack import load_detector
        from hoiedge_export.training.job import Training
        from hoiedge_export.training.recipe import SIZES, steady_rate
        from hoiedge_export.training.start import EarlierModel

    earlier = EarlierModel.open(start) if start else None
    if (recipe := earlier.recipe if earlier else SIZES.get((size or "edge").lower())) is None:
        raise UsageError(f"--size takes {' or '.join(SIZES)}, not {size!r}")
    labelled = splits["training"].rate()
    if keyframe_rate and labelled and labelled < keyframe_rate:
        raise UsageError(
            f"the labels have only {labelled:g} frames a second; lower --keyframe-rate"
        )
    recipe = replace(recipe, keyframe_rate=steady_rate(labelled or 1, recipe.keyframe_rate))
    recipe = replace(recipe, **{name: value for name, value in given.items() if value is not None})
    own = load_detector(detector, labels=parse_names(detector_classes)) if detector else None
    bundle = open_model(base)
    if bundle.manifest.weights == "seeded":
        raise UsageError(f"--base {base} has random weights, which serve only for timing")
    spec = bundle.manifest.gaze
    perception = Perception(bundle, own, None, "base" if spec else None, bool(spec and spec.always))
    data = splits["training"], splits.get("validation")
    Training(*data, recipe, output, perception, precisions, earlier, device, skip_bad).run()
    print(f"wrote {output}")
