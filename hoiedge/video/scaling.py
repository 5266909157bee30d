"""Scaling pictures down fast and without aliasing."""

import cv2

from hoiedge.arrays import Image


def scaled(image: Image, width: int, height: int) -> Image:
    # Bilinear sampling skips pixels past a factor of 2, and OpenCV's area filter is slow except
    # at whole factors, so big reductions are halved first.
    while image.shape[1] > 2 * width and image.shape[0] > 2 * height:
        half = image.shape[1] // 2, image.shape[0] // 2
        image = cv2.resize(image[: 2 * half[1], : 2 * half[0]], half)
    return cv2.resize(image, (width, height))
