"""`hoiedge run`."""

from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, get_type_hints

import typer
from typer import Argument, Option
from typer.core import TyperCommand

from hoiedge.cli.options import ADDRESS_OPTIONS, Activity, Object, Overwrite
from hoiedge.errors import UsageError
from hoiedge.sources.address import resembles_address

app = typer.Typer()


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """An address in an option's place would be quoted, password and all, by its error."""
        valued = {n for p in self.params if not getattr(p, "is_flag", True) for n in p.opts}
        for before, word in pairwise(["", *args]):
            option = before if before in valued else word.partition("=")[0]
            value = word if before in valued else word.partition("=")[2] or word
            takes_one = option in valued and option[2:] in ADDRESS_OPTIONS
            if option.startswith("-") and not takes_one and resembles_address(value):
                named = option if option in valued else "an option"
                raise UsageError(f"{named} got a camera's address in place of its value")
        return super().parse_args(ctx, args)


@app.command(cls=_Command)
def run(
    context: typer.Context,
    sources: Annotated[
        list[str] | None,
        Argument(help="Videos, images, folders of frames, RTSP or HTTP addresses, /dev/videoN."),
    ] = None,
    config: Annotated[
        Path | None, Option(help="Take options and sources from this TOML file.")
    ] = None,
    check: Annotated[
        bool, Option("--check", help="Try the options, sources and receivers; then exit.")
    ] = False,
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
    snapshots: Annotated[
        Path | None, Option(help="Keep a picture of each event in this folder.")
    ] = None,
    clips: Annotated[
        Path | None, Option(help="Keep a short video of each event in this folder.")
    ] = None,
    keep_days: Annotated[
        float | None, Option(help="Delete cameras' outputs that are older.")
    ] = None,
    keep_gb: Annotated[
        float | None, Option(help="Delete cameras' oldest outputs to stay under this.")
    ] = None,
    mqtt: Annotated[
        str | None, Option(help="Publish events to mqtt://user:password@host/prefix.")
    ] = None,
    webhook: Annotated[
        list[str] | None, Option(help="POST events to this address; repeatable.")
    ] = None,
    health_at: Annotated[
        str | None, Option(help="Serve /health and /metrics at this PORT or HOST:PORT.")
    ] = None,
    overwrite: Overwrite = False,
    footage: Annotated[bool, Option(help="Show the picture under the annotations.")] = True,
    preview: Annotated[bool, Option("--preview", help="Serve a page that shows it all.")] = False,
    preview_at: Annotated[
        str | None, Option(help="The page's PORT or HOST:PORT; 127.0.0.1:8642 unless given.")
    ] = None,
    zones: Annotated[
        list[Path] | None, Option(help="Named polygons as JSON; once, or once per source.")
    ] = None,
    zones_only: Annotated[
        bool, Option("--zones-only", help="Keep only what happens in a zone.")
    ] = False,
    zone_events: Annotated[
        bool, Option("--zone-events", help="Also report people entering and leaving zones.")
    ] = False,
    certificate: Annotated[
        list[str] | None,
        Option(help="A camera's own, as PEM; once, or once per source with '' for none."),
    ] = None,
    hardware_decoding: Annotated[
        bool, Option("--hardware-decoding", help="Decode on an NVIDIA GPU.")
    ] = False,
    wait: Annotated[
        float, Option(help="Give up if no source works after these seconds; inf never does.")
    ] = 10,
    tracks: Annotated[
        Path | None, Option(help="Your own boxes: JSON lines, a table with a header, or MOT text.")
    ] = None,
    add_tracks: Annotated[
        bool, Option("--add-tracks", help="Keep the detector, and add the --tracks to its own.")
    ] = False,
    intent: Annotated[
        Path | None, Option(help="Also tell intention and task, with this model from `intent fit`.")
    ] = None,
    intent_events: Annotated[
        bool, Option("--intent-events", help="Also report each intention as an event.")
    ] = False,
    activity: Activity = None,
    object: Object = None,
    threshold: Annotated[float | None, Option(help="The least score reported.")] = None,
    classes: Annotated[str | None, Option(help="Keep only people and these: cup,bottle")] = None,
    predicates: Annotated[str | None, Option(help="Keep only these: hold,watch")] = None,
    exclude: Annotated[str | None, Option(help="Leave these out: next_to,towards,away")] = None,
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
    arguments = dict(locals())  # `Plan` takes them by name, as it takes the keys of a config
    from hoiedge.cli.run_check import check as try_out
    from hoiedge.cli.run_job import RunJob
    from hoiedge.cli.run_plan import Plan

    types = {key: kind for key, kind in get_type_hints(run).items() if key in context.params}
    origins = {key: context.get_parameter_source(key) for key in types}
    given = [key for key, origin in origins.items() if origin and origin.name == "COMMANDLINE"]
    plan = Plan({key: arguments[key] for key in types}, given, types)
    if check:
        raise typer.Exit(try_out(plan))
    with RunJob(plan) as job:
        raise typer.Exit(job.run())
