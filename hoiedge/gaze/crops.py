"""The part of a person that the person network looks at. Training cuts it the same way."""

import numpy as np

from hoiedge.bundles.manifest import CropSpec
from hoiedge.core.arrays import Array, Floats, Image
from hoiedge.core.boxes import centres, sizes
from hoiedge.core.scaling import scaled

OUTSIDE = (114, 114, 114)
_MARGIN = 1.1


def windows(boxes: Array, spec: CropSpec) -> Floats:
    """[N, 4]: a box of the crop's proportions around each person."""
    width, height = sizes(boxes).clip(1).T
    if not spec.legs:
        height = np.minimum(height, np.maximum(1.6 * width, 0.65 * height))
    zoom = _MARGIN * np.maximum(width / spec.size[0], height / spec.size[1])
    middle = np.stack([centres(boxes)[:, 0], boxes[:, 1] + height / 2], 1)
    half = zoom[:, None] * spec.size / 2
    return np.hstack([middle - half, middle + half])


def crop(image: Image, window: Array, size: tuple[int, int]) -> Image:
    """The window's pixels at that width and height, grey where it leaves the picture."""
    canvas = np.full((*size[::-1], 3), OUTSIDE, np.uint8)
    inside = window.round().clip(0, image.shape[1::-1] * 2)
    place = (inside - np.tile(window[:2], 2)) * np.tile(size / sizes(window), 2)
    left, top, right, bottom = inside.astype(int)
    x0, y0, x1, y1 = place.round().clip(0, size * 2).astype(int)
    if right > left and bottom > top and x1 > x0 and y1 > y0:
        canvas[y0:y1, x0:x1] = scaled(image[top:bottom, left:right], int(x1 - x0), int(y1 - y0))
    return canvas
