"""Events sent to other programs as they start and end."""
