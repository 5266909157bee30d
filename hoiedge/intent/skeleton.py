"""One set of joints for every sensor, and the paper's features of it.

A skeleton is [16, 3] per `JOINTS`, in metres (x right, y down, z away from the camera), with NaN
for a joint that is missing.
"""

import numpy as np

from hoiedge import results
from hoiedge.core.arrays import Array, Floats

JOINTS = (
    *results.JOINTS,
    "left_hand",
    "right_hand",
    "left_knee",
    "right_knee",
    "left_ankle",
    "right_ankle",
    "neck",
)
HEAD, NECK = 0, 15
SHOULDERS, ELBOWS, WRISTS, HIPS, HANDS = ([k, k + 1] for k in (1, 3, 5, 7, 9))

_KINECT = (3, 4, 8, 5, 9, 6, 10, 12, 16, 7, 11, 13, 17, 14, 18)
ORDERS = {
    "kinect_v1": (20, (*_KINECT, 2)),
    "kinect_v2": (25, (*_KINECT, 20)),
    "upper_body": (len(results.JOINTS), tuple(range(len(results.JOINTS)))),
}
"""How many joints each order has, and which of them are the first so many of `JOINTS`."""

_PAIRS = np.triu_indices(len(JOINTS), 1)


def from_order(joints: Array, order: str) -> Floats:
    """A sensor's joints as a skeleton. Wrists stand in for hands, and shoulders for the neck."""
    rows = ORDERS[order][1]
    skeleton = np.full((len(JOINTS), 3), np.nan)
    skeleton[: len(rows)] = joints[list(rows)]
    stand_ins = np.vstack([skeleton[WRISTS], skeleton[SHOULDERS].mean(0)])
    ends = skeleton[[*HANDS, NECK]]
    skeleton[[*HANDS, NECK]] = np.where(np.isnan(ends), stand_ins, ends)
    return skeleton


def unit(vectors: Array) -> Floats:
    """Along the last axis. A vector of no length has no direction, and becomes NaN."""
    length = np.sqrt((vectors * vectors).sum(-1, keepdims=True))
    return np.asarray(vectors / np.where(length > 1e-9, length, np.nan))


def body_axes(skeleton: Floats) -> Floats:
    """[3, 3]: `vector @ axes` is the vector as if the person faced the camera.

    NaN where neither both shoulders nor both hips are seen.
    """
    for left, right in (SHOULDERS, HIPS):
        x, z = unit((skeleton[left] - skeleton[right])[::2])
        if np.isfinite(x):
            break
    return np.array([[x, 0, -z], [0, 1, 0], [z, 0, x]])


def differences(skeleton: Floats) -> Floats:
    """[360]: every joint less every other."""
    return np.asarray(skeleton[_PAIRS[0]] - skeleton[_PAIRS[1]]).ravel()


def pointers(skeleton: Floats) -> Floats:
    """[11, 3]: the unit vectors from which the direction of attention is regressed."""
    head, neck, pelvis = skeleton[HEAD], skeleton[NECK], skeleton[HIPS].mean(0)
    across = skeleton[SHOULDERS[0]] - skeleton[SHOULDERS[1]]
    uprights = np.array([head - neck, neck - pelvis])
    normals = uprights @ np.array(
        [[0, -across[2], across[1]], [across[2], 0, -across[0]], [-across[1], across[0], 0]]
    )
    limbs = (
        skeleton[HANDS] - head,
        skeleton[ELBOWS] - skeleton[SHOULDERS],
        skeleton[WRISTS] - skeleton[ELBOWS],
    )
    return unit(np.vstack([normals, uprights, across, *limbs]))
