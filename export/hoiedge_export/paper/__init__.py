"""The gaze transformer of Ni et al. (2023): definitions, checkpoints, export and a reference."""
