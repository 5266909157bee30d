"""`hoiedge export`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from hoiedge.cli.options import choices, needs_torch, parse_horizons
from hoiedge.errors import UsageError

app = typer.Typer(name="export", help="Make a model bundle.", no_args_is_help=True)

Output = Annotated[Path, Option(help="The bundle's folder, new or empty.")]
_SEEDED_CALIBRATION_FRAMES = 6


@app.command()
def starter(output: Output) -> None:
    """The default model, complete, for a device without a network."""
    from hoiedge.bundles.starter import export_starter

    export_starter(output)


@app.command()
def paper(
    output: Output,
    weights: Annotated[Path | None, Option(help="The authors' weights folder.")] = None,
    horizons: Annotated[str | None, Option(help="Only these of 0,1,3,5,7 seconds.")] = None,
    calibration: Annotated[
        list[Path] | None, Option(help="Add INT8, calibrated on this video. May be repeated.")
    ] = None,
    precision: Annotated[str | None, Option(help="Beside fp32, only these of fp16,int8.")] = None,
    device: Annotated[str | None, Option(help="Only for these of cpu,cuda,tensorrt.")] = None,
    gaze: Annotated[bool, Option(help="Include the gaze model.")] = True,
    seeded: Annotated[
        bool, Option("--seeded", help="Meaningless weights in place of --weights, for timing.")
    ] = False,
) -> None:
    """The published gaze transformer, checked graph by graph against PyTorch."""
    from hoiedge.bundles.manifest import DEVICES, PRECISIONS
    from hoiedge.bundles.starter import starter_bundle

    if (weights is not None) == seeded:
        raise UsageError("give either --weights with the authors' folder, or --seeded")
    possible = [p for p in PRECISIONS if p != "int8" or calibration or seeded]
    precisions = choices("--precision", precision, PRECISIONS) or possible
    if set(precisions) - set(possible):
        raise UsageError("int8 needs video to calibrate on; name some with --calibration")
    if calibration and "int8" not in precisions:
        raise UsageError("--calibration is for int8; add int8 to --precision")
    devices = choices("--device", device, DEVICES) or DEVICES
    chosen = parse_horizons(horizons)
    with needs_torch("exporting the paper's model"):
        from hoiedge_export.paper import samples
        from hoiedge_export.paper import weights as sources
        from hoiedge_export.paper.export import export_paper

    if weights:
        source = sources.checkpoints(weights, chosen, gaze)
    else:
        source = sources.seeded(chosen or sources.HORIZONS, gaze)
    frames = samples.generated_frames(_SEEDED_CALIBRATION_FRAMES) if seeded else []
    if calibration:
        frames = samples.sample_frames(calibration)
    # The one place where the bundle's detector is chosen.
    detector = starter_bundle()
    export_paper(source, output, detector, frames, precisions, devices, partial(print, flush=True))
    on_cpu = "int8" if "int8" in precisions and "cpu" in devices else "fp32"
    print(f"wrote {output}; on a CPU it runs in {on_cpu} unless --precision says otherwise")
