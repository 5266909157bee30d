"""Labelled video in several formats, read into one form for training and scoring."""
