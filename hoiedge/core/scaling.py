"""Scaling pictures down with little aliasing, at a cost that depends on the result's size alone."""

import cv2

from hoiedge.core.arrays import Image


def scaled(image: Image, width: int, height: int) -> Image:
    # Bilinear sampling skips pixels past a factor of 2, and OpenCV's area filter is slow and reads
    # every pixel. Two bilinear steps average 16 samples.
    if image.shape[1] > 2 * width and image.shape[0] > 2 * height:
        image = cv2.resize(image, (2 * width, 2 * height))
    return cv2.resize(image, (width, height))
