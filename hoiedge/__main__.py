"""Lets `python -m hoiedge` stand for the `hoiedge` command."""

from hoiedge.cli.main import main

main()
