"""Other people's detectors as graphs with our inputs and outputs."""
