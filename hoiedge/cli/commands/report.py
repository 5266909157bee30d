"""`hoiedge report`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from hoiedge.cli.options import Overwrite

app = typer.Typer()


@app.command()
def report(
    events: Annotated[list[Path], Argument(help="Files from `run --events`.")],
    output: Annotated[
        Path | None, Option(help="The page; by default named like the first file, as .html.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write one self-contained page with a timeline, totals and snapshots."""
    from hoiedge.core.files import as_text
    from hoiedge.formats.event_rows import read_event_rows
    from hoiedge.outputs import kinds
    from hoiedge.outputs.paths import STDOUT, check_outputs
    from hoiedge.outputs.report.page import render
    from hoiedge.outputs.sink import Sink

    output = output or events[0].parent / f"{events[0].stem}.html"
    check_outputs([(output, kinds.REPORT)], events, overwrite)
    rows = [row for path in events for row in read_event_rows(path)]
    unique = {row.id or number: row for number, row in enumerate(rows)}  # as files may overlap
    title = as_text(events[0].name) + f" and {len(events) - 1} more" * (len(events) > 1)
    page = render(title, list(unique.values())).encode()
    with closing(Sink(output)) as sink:
        sink.put(page)
    if output != STDOUT:
        print(f"wrote {output}: {len(unique):,} events")
