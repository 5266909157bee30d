"""The `hoiedge` command. Each subcommand imports its machinery only when it runs."""
