"""`hoiedge export`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from hoiedge.cli.options import (
    Activity,
    Object,
    choices,
    parse_activities,
    parse_horizons,
    parse_names,
    parse_size,
)
from hoiedge.errors import UsageError, needs_extra

if TYPE_CHECKING:
    from hoiedge_export.detectors.wrapped import WrappedDetector

app = typer.Typer(name="export", help="Make a model bundle.", no_args_is_help=True)

Output = Annotated[Path, Option(help="The bundle's folder, new or empty.")]
Detector = Annotated[
    str | None, Option(help="Your own: an Ultralytics .pt, a YOLO .onnx, a hub name or its folder.")
]
DetectorSize = Annotated[str | None, Option(help="Its input's width and height: 640x384")]
Classes = Annotated[str | None, Option(help="Its classes in order, in place of its own names.")]
HeadDetector = Annotated[str | None, Option(help="Find heads with this detector's class `head`.")]
Calibration = Annotated[
    list[Path] | None, Option(help="Add INT8, calibrated on this video. May be repeated.")
]
_GAZE = "starter, none, Chong's .pt file or a Gaze-LLE .onnx file."
_SEEDED_CALIBRATION_FRAMES = 6
_report = partial(print, flush=True)


def _check(output: Path) -> None:
    from hoiedge.backends.onnx_runtime import import_onnxruntime
    from hoiedge.bundles.writer import check_new

    check_new(output)
    import_onnxruntime()


def _load_detector(
    option: str, source: str | None, classes: str | None, size: str | None = None
) -> "WrappedDetector | None":
    from hoiedge_export.detectors.pack import load_detector

    if source is None:
        if classes or size:
            raise UsageError(f"classes and a size describe a {option}; give that too")
        return None
    return load_detector(source, parse_size(size), parse_names(classes))


@app.command()
def starter(
    output: Output,
    detector: Detector = None,
    detector_size: DetectorSize = None,
    detector_classes: Classes = None,
    head_detector: HeadDetector = None,
    head_classes: Classes = None,
    gaze: Annotated[str, Option(help=_GAZE)] = "starter",
    calibration: Calibration = None,
    activity: Activity = None,
    object: Object = None,
) -> None:
    """The default model for a device without a network, or with your detector or gaze model."""
    from hoiedge.bundles.manifest import DEVICES
    from hoiedge.bundles.starter import export_starter, starter_bundle
    from hoiedge.pipeline import Pipeline
    from hoiedge.sources.recorded import read_frames

    _check(output)
    phrases = None
    if activity or object:
        asked = parse_activities(activity)
        phrases = Pipeline(device="cpu", activities=asked, objects=object).lexicon.to_bytes()
    from hoiedge_export.assembly import Perception, export_base_with
    from hoiedge_export.calibration import sample_frames
    from hoiedge_export.choices import choose_gaze

    objects = _load_detector("--detector", detector, detector_classes, detector_size)
    heads = _load_detector("--head-detector", head_detector, head_classes)
    if objects or heads or gaze != "starter":
        frames = sample_frames([*map(read_frames, calibration or ())])
        precisions = ["fp16", "int8"] if frames else ["fp16"]
        own = choose_gaze(gaze, frames, precisions, DEVICES, _report)
        perception = Perception(starter_bundle(), objects, heads, own, bodies=True)
        export_base_with(perception, output, frames, phrases)
    elif calibration:
        raise UsageError("the starter is calibrated already; --calibration is for your own models")
    else:
        export_starter(output, phrases)
    print(f"wrote {output}")


@app.command()
def paper(
    output: Output,
    weights: Annotated[Path | None, Option(help="The authors' weights folder.")] = None,
    horizons: Annotated[str | None, Option(help="Only these of 0,1,3,5,7 seconds.")] = None,
    calibration: Calibration = None,
    precision: Annotated[str | None, Option(help="Beside fp32, only these of fp16,int8.")] = None,
    device: Annotated[str | None, Option(help="Only for these of cpu,cuda,tensorrt.")] = None,
    detector: Detector = None,
    detector_size: DetectorSize = None,
    detector_classes: Classes = None,
    head_detector: HeadDetector = None,
    head_classes: Classes = None,
    gaze: Annotated[str | None, Option(help=f"In place of that in --weights: {_GAZE}")] = None,
    seeded: Annotated[
        bool, Option("--seeded", help="Meaningless weights in place of --weights, for timing.")
    ] = False,
) -> None:
    """The published gaze transformer, checked graph by graph against PyTorch."""
    from hoiedge.bundles.manifest import DEVICES, PRECISIONS
    from hoiedge.bundles.starter import starter_bundle
    from hoiedge.sources.recorded import read_frames

    if (weights is not None) == seeded:
        raise UsageError("give either --weights with the authors' folder, or --seeded")
    possible = [p for p in PRECISIONS if p != "int8" or calibration or seeded]
    precisions = choices("--precision", precision, PRECISIONS) or possible
    if set(precisions) - set(possible):
        raise UsageError("int8 needs video to calibrate on; name some with --calibration")
    if calibration and "int8" not in precisions:
        raise UsageError("--calibration is for int8; add int8 to --precision")
    devices = choices("--device", device, DEVICES) or DEVICES
    seconds = parse_horizons(horizons)
    _check(output)
    with needs_extra("export", "exporting the paper's model"):
        from hoiedge_export.assembly import Perception
        from hoiedge_export.calibration import sample_frames
        from hoiedge_export.choices import authors_detector, choose_gaze
        from hoiedge_export.paper import weights as sources
        from hoiedge_export.paper.export import export_paper
        from hoiedge_export.paper.samples import generated_frames

    if weights:
        source = sources.checkpoints(weights, seconds, gaze is None)
    else:
        source = sources.seeded(seconds or sources.HORIZONS, gaze is None)
    objects = _load_detector("--detector", detector, detector_classes, detector_size)
    heads = _load_detector("--head-detector", head_detector, head_classes)
    if weights:
        objects = objects or authors_detector(weights)
        heads = heads or (None if gaze == "none" else authors_detector(weights, heads=True))
    frames = sample_frames([*map(read_frames, calibration or ())])
    if seeded and not frames:
        frames = generated_frames(_SEEDED_CALIBRATION_FRAMES)
    own = choose_gaze(gaze or "none", frames, precisions, devices, _report)
    perception = Perception(starter_bundle(), objects, heads, own)
    export_paper(source, output, perception, frames, precisions, devices, _report)
    on_cpu = "int8" if "int8" in precisions and "cpu" in devices else "fp32"
    print(f"wrote {output}; on a CPU it runs in {on_cpu} unless --precision says otherwise")
