"""Writes recordings for `hoiedge intent`: python examples/intent_recording.py FOLDER

`capture` stands in for a depth camera, a skeleton tracker, a detector and an eye tracker. Put
yours in its place, and keep `write_recording`.
"""

import csv
import json
import sys
from pathlib import Path

import cv2
import numpy as np

FOCAL, WIDTH, HEIGHT, RATE = 280, 320, 240, 10
# Metres from the neck: the head, then left and right shoulder, elbow, wrist and hip.
LEFT = [(0.2, 0, 0), (0.25, 0.25, 0), (0.2, 0.5, -0.1), (0.1, 0.5, 0)]
BODY = np.array([(0, -0.2, 0), *((side * x, y, z) for x, y, z in LEFT for side in (1, -1))])
TASKS = {
    "drink": ["locate_cup", "direct_cup", "check_cup"],
    "read": ["check_cup", "locate_book", "direct_book", "check_book"],
}


def write_recording(folder, subject, task, shots):
    folder.mkdir(parents=True)
    header = {
        "format": 1,
        "size": [WIDTH, HEIGHT],
        "camera": {"fx": FOCAL, "fy": FOCAL, "cx": WIDTH / 2, "cy": HEIGHT / 2},
        "skeleton": {"order": "upper_body", "y": "down"},
        "subject": subject,
    }
    (folder / "recording.json").write_text(json.dumps(header))
    with (folder / "frames.jsonl").open("w") as lines:
        for number, (color, millimetres, fields) in enumerate(shots):
            names = {"color": f"{number:05}.jpg", "depth": f"{number:05}.png"}
            cv2.imwrite(str(folder / names["color"]), color)
            cv2.imwrite(str(folder / names["depth"]), millimetres)
            print(json.dumps({"time": number / RATE, **names, **fields}), file=lines)
    with (folder / "labels.csv").open("w", newline="") as table:
        rows = [(second, second + 1, name, task) for second, name in enumerate(TASKS[task])]
        csv.writer(table).writerows([("start", "end", "intention", "task"), *rows])


def capture(task, random):
    """Somebody behind a table spends a second on each of the task's intentions."""
    drop = (np.arange(HEIGHT) - HEIGHT / 2).clip(1e-3) / FOCAL
    metres = np.tile(np.minimum(0.5 / drop, 3.0)[:, None], WIDTH)
    color = np.full((HEIGHT, WIDTH, 3), 150, np.uint8)
    sides = random.permutation([-0.4, 0.4]) + random.normal(0, 0.05, 2)
    places = {"cup": np.array([sides[0], 0.44, 1.8]), "book": np.array([sides[1], 0.44, 1.8])}
    objects = []
    for number, (label, place) in enumerate(places.items()):
        x, y = (pixel(place) - 9).astype(int).tolist()
        metres[y : y + 18, x : x + 18] = place[2]
        color[y : y + 18, x : x + 18] = (40, 40, 200) if label == "cup" else (200, 90, 40)
        objects.append({"id": number, "label": label, "box": [x, y, x + 18, y + 18], "score": 0.9})
    neck = np.array([0, -0.1, 2.3])
    for intention in TASKS[task]:
        kind, label = intention.split("_")
        for done in np.linspace(0.1, 1, RATE):
            target = places[label] * (done if kind == "locate" else 1, 1, 1)
            joints = neck + BODY + random.normal(0, 0.008, BODY.shape)
            joints[0] += 0.12 * (target - neck)
            joints[5] += {"locate": 0, "direct": done, "check": 1}[kind] * (target - joints[5])
            fields = {
                "skeleton": joints.round(3).tolist(),
                "objects": objects,
                "attention": pixel(target).round(1).tolist(),
            }
            yield color, (1000 * metres).astype(np.uint16), fields


def pixel(point):
    return FOCAL * point[:2] / point[2] + (WIDTH / 2, HEIGHT / 2)


if __name__ == "__main__":
    random = np.random.default_rng(0)
    for subject in ("ada", "ben", "cy"):
        for task in TASKS:
            for take in (1, 2):
                folder = Path(sys.argv[1]) / f"{subject}-{task}-{take}"
                write_recording(folder, subject, task, capture(task, random))
