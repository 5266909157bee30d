"""`hoiedge run`."""

from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option
from typer.core import TyperCommand

from hoiedge.cli.options import Overwrite, parse_horizons, parse_size
from hoiedge.errors import UsageError
from hoiedge.sources.address import parse_address, resembles_address

app = typer.Typer()
_PREVIEW_AT = "127.0.0.1:8642"


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """An address in an option's place would be quoted, password and all, by its error."""
        valued = {n for p in self.params if not getattr(p, "is_flag", True) for n in p.opts}
        for before, word in pairwise(["", *args]):
            option = before if before in valued else word.partition("=")[0]
            value = word if before in valued else word.partition("=")[2] or word
            if option.startswith("-") and resembles_address(value):
                named = option if option in valued else "an option"
                raise UsageError(f"{named} got a camera's address in place of its value")
        return super().parse_args(ctx, args)


@app.command(cls=_Command)
def run(
    sources: Annotated[
        list[str],
        Argument(help="Videos, images, folders of frames, RTSP or HTTP addresses, /dev/videoN."),
    ],
    name: Annotated[
        list[str] | None, Option(help="What outputs call a source; once per source.")
    ] = None,
    model: Annotated[str, Option(help="'starter', or a bundle's folder.")] = "starter",
    device: Annotated[str, Option(help="auto, cpu, cuda or tensorrt.")] = "auto",
    output: Annotated[
        Path | None, Option(help="Write a JSON line per keyframe here; - is standard output.")
    ] = None,
    events: Annotated[Path | None, Option(help="Write events here, as .csv or .jsonl.")] = None,
    video: Annotated[Path | None, Option(help="Write the annotated video to this .mp4.")] = None,
    overwrite: Overwrite = False,
    footage: Annotated[bool, Option(help="Show the picture under the annotations.")] = True,
    preview: Annotated[bool, Option("--preview", help="Serve a page that shows it all.")] = False,
    preview_at: Annotated[
        str | None, Option(help=f"The page's PORT or HOST:PORT; {_PREVIEW_AT} unless given.")
    ] = None,
    zones: Annotated[
        list[Path] | None, Option(help="Named polygons as JSON; once, or once per source.")
    ] = None,
    zones_only: Annotated[
        bool, Option("--zones-only", help="Keep only what happens in a zone.")
    ] = False,
    certificate: Annotated[
        list[str] | None,
        Option(help="A camera's own, as PEM; once, or once per source with '' for none."),
    ] = None,
    wait: Annotated[
        float, Option(help="Give up if no source works after these seconds; inf never does.")
    ] = 10,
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
    detector_size: Annotated[
        str | None, Option(help="Scale pictures to fit this for the detector: 1280x720")
    ] = None,
    incremental: Annotated[bool, Option(help="Work only where the picture changed.")] = True,
    keyframe_rate: Annotated[float | None, Option(help="Keyframes a second.")] = None,
    folder_rate: Annotated[
        float | None, Option(help="Frames a second in a folder of frames; 30 unless given.")
    ] = None,
    precision: Annotated[str | None, Option(help="fp32, fp16 or int8.")] = None,
    threads: Annotated[int | None, Option(help="Use at most this many threads a stage.")] = None,
) -> None:
    """Find who does what to which object."""
    from hoiedge.cli.run_job import RunJob, gather
    from hoiedge.outputs.recorder import Targets
    from hoiedge.pipeline import Pipeline

    chosen_horizons, size = parse_horizons(horizons), parse_size(detector_size)
    page = preview_at or (_PREVIEW_AT if preview else None)
    targets = Targets(output, events, video, footage, page, overwrite)
    zones, certificate = zones or [], certificate or []
    if zones_only and not zones:
        raise UsageError("--zones-only needs --zones FILE")
    live = any(map(parse_address, sources))
    inputs = [*map(Path, sources + certificate), *filter(None, [tracks, intent]), *zones]
    targets.check(len(sources), inputs, live)
    gathered = gather(sources, name or [], zones, certificate, tracks)
    with RunJob(gathered, targets, folder_rate, threads) as job:
        pipeline = Pipeline(
            model,
            device,
            classes=classes,
            predicates=predicates,
            horizons=chosen_horizons,
            threshold=threshold,
            detector_rate=detector_rate,
            detector_size=size,
            incremental=incremental,
            keyframe_rate=keyframe_rate,
            threads=threads,
            precision=precision,
            intent=intent,
            zones_only=zones_only,
        )
        raise typer.Exit(job.run(pipeline, wait))
