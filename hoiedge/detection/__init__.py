"""Boxes and classes from pixels."""
