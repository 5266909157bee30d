"""Measuring a pipeline's speed, alone or against a reference."""
