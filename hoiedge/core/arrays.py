"""Names for the array types that cross modules."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Image = NDArray[Any]
"""Bytes [height, width, 3] in BGR order, unless said otherwise."""
