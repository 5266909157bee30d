"""The names of the terms of the energy."""

TERMS = (
    "pose",
    "patch",
    "objects",
    "direction",
    "relation",
    "dynamics",
    "transitions",
    "motion",
    "history",
)
"""The last two are not in the paper."""
