"""The entry point: gathers the subcommands, and turns errors into a message and an exit status."""

import logging
import pkgutil
import sys
from importlib import import_module
from typing import Annotated

import typer

from hoiedge import __version__
from hoiedge.cli import commands
from hoiedge.cli.stdout import guard_stdout
from hoiedge.errors import HoiEdgeError, UsageError
from hoiedge.sources.address import resembles_address

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in pkgutil.iter_modules(commands.__path__):
    app.add_typer(import_module(f"{commands.__name__}.{module.name}").app)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"hoiedge {__version__}")
        raise typer.Exit


def _print_cmake_folder(asked: bool) -> None:
    if asked:
        from hoiedge.cpp.cmake import cmake_folder

        print(cmake_folder())
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
    cmake_dir: Annotated[
        bool,
        typer.Option(
            "--cmake-dir",
            callback=_print_cmake_folder,
            help="Print the folder of the C++ library's CMake package.",
        ),
    ] = False,
) -> None:
    """Who does what to which object, where they look and what they will do next, from video."""


def main() -> None:
    log = logging.getLogger("hoiedge")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    guard_stdout()
    try:
        # An error would quote it, password and all.
        if sys.argv[1:2] != ["run"] and any(map(resembles_address, sys.argv[1:])):
            raise UsageError("only one command takes an address: hoiedge run ADDRESS")
        app(prog_name="hoiedge")
    except HoiEdgeError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
