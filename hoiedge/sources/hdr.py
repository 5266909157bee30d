"""Tone mapping from HDR (PQ or HLG, in BT.2020) to the BT.709 that the models were trained on.

FFmpeg's scaler can do this too, but takes seconds to start on each file, and either dims the whole
picture or clips its highlights.
"""

from functools import cache

import cv2
import numpy as np

from hoiedge.core.arrays import Array, Image

PQ, HLG = 16, 18
"""Transfer characteristics, as numbered by H.273."""
_WHITE_NITS = 203
"""Of a white sheet of paper, by BT.2408."""
_WHITE = 1 << 13
"""The same in 16-bit linear light, which leaves room for highlights eight times as bright."""
_KNEE = 0.6
"""The share of white above which light is compressed."""
_BT2020_TO_BT709 = np.array(
    [[1.1187, -0.1006, -0.0182], [-0.0083, 1.1329, -0.1246], [-0.0728, -0.5876, 1.6605]]
)
_LUMINANCE = np.array([[0.0593, 0.678, 0.2627]])
"""Both in BGR order."""
_HLG_NITS = 1000


def tone_map(image: Image, transfer: int) -> Image:
    light = cv2.LUT(image, _to_light(transfer))
    if transfer == HLG:
        gain = _look_up(_hlg_gain(), cv2.transform(light, _LUMINANCE))
        light = cv2.multiply(light, cv2.cvtColor(gain, cv2.COLOR_GRAY2BGR), scale=1 / _WHITE)
    return _look_up(_to_sdr(), cv2.transform(light, _BT2020_TO_BT709))


def _look_up(table: Array, values: Array) -> Array:
    """`cv2.LUT` takes 16-bit values only in its newest releases."""
    return np.asarray(table.take(values))


@cache
def _to_light(transfer: int) -> Array:
    """BT.2100's curves, from an 8-bit signal to linear light."""
    signal = np.linspace(0, 1, 256)
    if transfer == PQ:
        root = signal ** (1 / 78.84375)
        nits = 1e4 * ((root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)) ** 6.277395
    else:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        nits = _HLG_NITS * np.where(signal <= 0.5, signal**2 / 3, bright)
    return np.asarray((nits / _WHITE_NITS * _WHITE).round().clip(0, 65535), np.uint16)


@cache
def _hlg_gain() -> Array:
    """By luminance: HLG holds the scene's light, which a display shows with a gamma of 1.2."""
    share = np.arange(1 << 16) / _WHITE * _WHITE_NITS / _HLG_NITS
    return np.asarray((_WHITE * share**0.2).round(), np.uint16)


@cache
def _to_sdr() -> Array:
    light = np.arange(1 << 16) / _WHITE
    excess, room = (light - _KNEE).clip(0), 1 - _KNEE
    compressed = light - excess + room * excess / (room + excess)
    return np.asarray((255 * compressed ** (1 / 2.4)).round(), np.uint8)
