"""What json.hpp prints for a result, worked out from Python's own classes.

A field that the C++ structs lack therefore fails the comparison.
"""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass

import numpy as np

from hoiedge import Interaction


def plain(value):
    if is_dataclass(value):
        members = [getattr(value, field.name) for field in fields(value)]
        if isinstance(value, Interaction):
            members = [getattr(member, "id", member) for member in members]
        return plain(members)
    if isinstance(value, np.ndarray):
        return value.astype(np.float32).ravel().tolist()
    if isinstance(value, Mapping):
        return plain(sorted(value.items())) or None
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value
