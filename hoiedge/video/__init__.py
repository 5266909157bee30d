"""Frames in from files, and annotated frames out."""
