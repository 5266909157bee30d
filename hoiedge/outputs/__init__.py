"""Results written to files and to the terminal."""
