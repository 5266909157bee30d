"""CAD-120 and UTKinect-Action as labelled recordings."""

import gzip
import json
import zipfile
from pathlib import Path

import numpy as np

from hoiedge.core.labels import tidy
from hoiedge.intent.fitting.spans import Span, labelled
from hoiedge.intent.frames import Frame, Recording
from hoiedge.intent.skeleton import from_order
from hoiedge.results import Entity

RATE = 30


def cad120(folder: Path, stride: int = 1) -> list[Recording]:
    """Boxes of head, hands and objects. The data's relations are labels, and are not read."""
    recordings = []
    with gzip.open(folder / "videos.jsonl.gz") as lines:
        for video in map(json.loads, lines):
            length = len(video["tracks"]["head_1"])
            frames = [_cad_frame(video["tracks"], row) for row in range(0, length, stride)]
            # Actions count frames from 1, and include their last.
            spans = [Span((a - 1) / RATE, b / RATE, name) for a, b, name in video["actions"]]
            known = labelled(frames, spans, video["task"])
            recordings.append(Recording(video["video"], known, video["subject"]))
    return recordings


def _cad_frame(tracks: dict[str, list[list[int]]], row: int) -> Frame:
    seen = {name: track[row] for name, track in tracks.items() if track[row][2] > 0}
    boxes = {name: (x, y, x + w, y + h) for name, (x, y, w, h) in seen.items()}
    head, *hands = (boxes.pop(name, None) for name in ("head_1", "hand_2", "hand_1"))
    left, right = (b and ((b[0] + b[2]) / 2, (b[1] + b[3]) / 2) for b in hands)
    objects = tuple(
        Entity(number, tidy(name.rsplit("_", 1)[0]), boxes[name])
        for number, name in enumerate(tracks)
        if name in boxes
    )
    return Frame(row / RATE, head=head, hands=(left, right), objects=objects, size=(640, 480))


def utkinect(folder: Path) -> list[Recording]:
    """Kinect v1 skeletons, all of one task."""
    spans: dict[str, list[Span]] = {}
    for line in (folder / "labels.txt").read_text().splitlines():
        words = line.replace(":", " ").split()
        if len(words) == 1:
            own = spans[words[0]] = []
        elif words and "NaN" not in words:
            own.append(Span(int(words[1]) / RATE, (int(words[2]) + 1) / RATE, words[0].lower()))
    recordings = []
    with zipfile.ZipFile(folder / "joints.zip") as archive:
        for name, own in spans.items():
            rows = {int(row[0]): row[1:] for row in np.loadtxt(archive.open(f"joints_{name}.txt"))}
            frames = [
                Frame(number / RATE, from_order(row.reshape(20, 3) * (1, -1, 1), "kinect_v1"))
                for number, row in sorted(rows.items())
            ]
            recordings.append(Recording(name, labelled(frames, own), name[:3]))
    return recordings
