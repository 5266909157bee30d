"""One module per subcommand, each with a Typer `app`."""
