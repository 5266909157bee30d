"""Sources that do not wait: cameras, and an application's own loop."""
