"""The starter's anticipation on CAD-120, leaving one subject out: python -m benchmarks.anticipation

Trains four times. Scores are average precision over the keyframes of the subject left out, averaged
over the four subjects. On the pairs not held now, the network answers knowing that, as it does in
the pipeline once the present is worked out. On all pairs it judges the present itself, for want
of the person boxes and classes by which the pipeline does.
"""

from collections import defaultdict

import numpy as np
import torch

from benchmarks.report import DATA, Report
from hoiedge_export.starter.cad120 import STEP, Kitchen, read_videos
from hoiedge_export.starter.pack import THRESHOLD
from hoiedge_export.starter.reach_network import HORIZONS, held_ahead
from hoiedge_export.starter.train_reach import train_reach

TARGETS = {1: 5, 3: 2.5}


def average_precision(scores, truth):
    """The area under the precision-recall curve; equal scores count as one step."""
    _, ranks = np.unique(-scores, return_inverse=True)
    found = np.bincount(ranks, truth)
    return (found * found.cumsum() / np.bincount(ranks).cumsum()).sum() / truth.sum()


def nearness(geometry):
    """Minus the pixels from the nearest hand: to the object's centre, and to its box."""
    box, hands = geometry[..., -1, None, :4], geometry[..., -1, 8:14].unflatten(-1, (2, 3))
    point = hands[..., :2]
    to_centre = point - (box[..., :2] + box[..., 2:]) / 2
    to_box = torch.maximum(box[..., :2] - point, point - box[..., 2:]).clamp(min=0)
    return [-(v.norm(dim=-1) + 1e4 * (1 - hands[..., 2])).amin(-1) for v in (to_centre, to_box)]


@torch.no_grad()
def score(network, windows):
    guess, taken, kept, *changes = network(windows.geometry, windows.linked())
    ahead, now = held_ahead(guess.sigmoid(), taken, kept), windows.held[..., 0]
    to_centre, to_box = nearness(windows.geometry)
    for name, logits, state in zip(("pick_up", "put_down"), changes, (1, 0), strict=True):
        rows = windows.counted[..., 0] & (now == state)
        truth = windows.changed[..., 0][rows].numpy()
        yield (
            1,
            f"{name}, knowing the present",
            average_precision(logits[..., 0][rows].numpy(), truth),
        )
    for column, horizon in enumerate(HORIZONS, 1):
        everything = windows.counted[..., column]
        free = everything & (now == 0)
        for name, scores, rows in (
            ("not held now: model", taken[..., column - 1], free),
            ("not held now: hand to centre", to_centre, free),
            ("not held now: hand to box", to_box, free),
            ("all pairs: model", ahead[..., column - 1], everything),
            ("all pairs: nothing changes", now, everything),
        ):
            truth = windows.held[..., column][rows].numpy()
            yield horizon, name, average_precision(scores[rows].numpy(), truth)
        said = taken[..., column - 1][free].sigmoid() >= THRESHOLD
        right = windows.held[..., column][free] > 0
        yield horizon, "not held now: precision at the threshold", right[said].float().mean()
        yield horizon, "not held now: recall at the threshold", said[right].float().mean()


def main():
    videos, found = read_videos(DATA / "cad120" / "videos.jsonl.gz"), defaultdict(list)
    for subject in sorted({video.subject for video in videos}):
        network = train_reach(Kitchen([video for video in videos if video.subject != subject]))
        held_out = Kitchen([video for video in videos if video.subject == subject])
        frames = np.arange(0, held_out.frames, STEP // 3)
        for tracks, windows in (
            ("labelled", held_out.windows(frames)),
            ("noisy", held_out.windows(frames, np.random.default_rng(0))),
            ("headless", held_out.windows(frames, headless=True)),
        ):
            for horizon, name, value in score(network, windows):
                found[tracks, horizon, name].append(value)

    report = Report()
    for tracks in ("labelled", "noisy", "headless"):
        for horizon, target in TARGETS.items():
            title = f"{tracks} tracks, {horizon} s,"
            ap = {key[2]: np.mean(v) for key, v in found.items() if key[:2] == (tracks, horizon)}
            for name, value in ap.items():
                report.note(f"{title} {name}", value)
            for baseline in ("hand to centre", "hand to box"):
                ratio = ap["not held now: model"] / ap[f"not held now: {baseline}"]
                if tracks == "labelled":
                    report.at_least(f"{title} times {baseline}", ratio, target)
                elif tracks == "headless" and horizon == 1:
                    report.at_least(f"{title} times {baseline}", ratio, 4)
                else:
                    report.note(f"{title} times {baseline}", ratio)
            ratio = ap["all pairs: model"] / ap["all pairs: nothing changes"]
            report.at_least(f"{title} times nothing changes", ratio, 1)
    report.finish()


if __name__ == "__main__":
    main()
