"""Predicates for each pair of a person and another entity."""
