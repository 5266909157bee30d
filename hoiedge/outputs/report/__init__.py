"""One self-contained page about a file of events."""
