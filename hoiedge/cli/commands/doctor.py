"""`hoiedge doctor`."""

import typer

app = typer.Typer()


@app.command()
def doctor() -> None:
    """Say what this machine can run, and how to fix what it cannot."""
    from hoiedge.backends.doctor import examine

    broken = False
    for finding in examine():
        print(finding, flush=True)
        broken |= finding.state == "broken"
    raise typer.Exit(broken)
