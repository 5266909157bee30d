"""Fitting and scoring an intent model. Inference needs none of it."""
