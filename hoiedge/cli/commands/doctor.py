"""`hoiedge doctor`."""

import typer

app = typer.Typer()


@app.command()
def doctor() -> None:
    """Say what this machine can run, and how to fix what it cannot."""
    from hoiedge.backends.doctor import examine

    findings = examine()
    for finding in findings:
        print(finding)
    raise typer.Exit(any(finding.state == "broken" for finding in findings))
