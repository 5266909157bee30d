"""Made the files beside it. Run it from a checkout of commit dcf01f2: python record.py FOLDER"""

import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, os.getcwd())

import cv2
import numpy as np
import pytest
import torch

from hoiedge.bundles.starter import TEMPLATE
from hoiedge_export.training.runs import Run
from tests.support import ROOT, write_lines, write_video
from tests.training.scenes import write_backbone, write_base, write_split
from tests.training.tools import tiny, train

HERE, WORK = Path(__file__).resolve().parent, Path(sys.argv[1])


def hoiedge(*arguments):
    subprocess.run([sys.executable, "-m", "hoiedge", *map(str, arguments)], check=True)


def pack(name, *members):
    def plain(entry):
        entry.uid = entry.gid = 0
        entry.uname = entry.gname = ""
        return entry

    with tarfile.open(HERE / name, "w:xz") as archive:
        for member in members:
            archive.add(member, filter=plain)


def trained():
    write_split(Path("labels.jsonl"), clips=6, seconds=12, seed=0)
    clips = sorted(Path().glob("*.mkv"))
    for clip in clips:  # a run knows its footage by name, size and time
        os.utime(clip, (1e9, 1e9))
    write_base(Path("base"))
    # With eight live channels a layer, the ResNet compresses to almost nothing.
    state = torch.load(write_backbone("resnet.pth"))
    for name, tensor in state.items():
        if tensor.ndim:
            tensor[8:] = name.endswith("running_var")
        if tensor.ndim > 1:
            tensor[:, 8:] = 0
            tensor *= max(1, tensor.shape[1] / 8) ** 0.5
    torch.save(state, "resnet.pth")
    options = "labels.jsonl", *tiny(Path()), "--epochs", 25, "--batch", 8
    options += "--precision", "fp32"

    def stop(_, horizon, history):
        if len(history) == 23:
            raise InterruptedError

    with patch.object(Run, "draw", stop), pytest.raises(InterruptedError):
        train(*options, "--output", "cell")
    shutil.copytree("cell.training", "stopped.training")
    train(*options, "--output", "cell")
    pack("trained.tar.xz", "labels.jsonl", *clips, "base", "resnet.pth", "stopped.training", "cell")
    run = "run", clips[0], "--model", "cell", "--tracks", "labels.jsonl", "--device", "cpu"
    hoiedge(*run, "--output", HERE / "lines.jsonl", "--events", HERE / "events.csv")
    hoiedge(*run, "--events", HERE / "events.jsonl")


def intent():
    subprocess.run([sys.executable, ROOT / "examples/intent_recording.py", "table"], check=True)
    hoiedge("intent", "fit", *sorted(Path("table").glob("[ab]*")), "--output", "table.json")
    shutil.move("table/cy-read-1", "recording")
    pack("intent.tar.xz", "table.json", "recording")
    hoiedge("intent", "run", "recording", "--model", "table.json", "--output", HERE / "intent.jsonl")


def drawing(reach):
    """Somebody beside a stop sign, who lifts a cup."""
    image = np.full((360, 480, 3), (215, 205, 190), np.uint8)
    image[290:] = 110, 120, 125
    skin, shirt, trousers = (140, 170, 225), (60, 130, 50), (90, 50, 30)
    hand = 235, 190 - reach
    for start, end, colour, width in (
        ((390, 140), (390, 320), (90, 90, 90), 6),
        ((128, 210), (120, 330), trousers, 24),
        ((156, 210), (166, 330), trousers, 24),
        ((142, 80), (142, 110), skin, 14),
        ((108, 112), (94, 165), shirt, 17),
        ((94, 165), (96, 212), skin, 13),
        ((176, 112), (196, 165), shirt, 17),
        ((196, 165), hand, skin, 13),
    ):
        cv2.line(image, start, end, colour, width, cv2.LINE_AA)
    cv2.rectangle(image, (112, 102), (172, 208), shirt, -1)
    cv2.ellipse(image, (141, 58), (23, 26), 0, 0, 360, (20, 30, 50), -1, cv2.LINE_AA)
    cv2.ellipse(image, (144, 68), (19, 24), 0, 0, 360, skin, -1, cv2.LINE_AA)
    for x in (139, 154):
        cv2.circle(image, (x, 63), 2, (20, 20, 20), -1, cv2.LINE_AA)
    cv2.line(image, (141, 81), (152, 81), (70, 70, 160), 2, cv2.LINE_AA)
    cup = [hand[0], hand[1] - 20, hand[0] + 22, hand[1] + 10]
    cv2.rectangle(image, cup[:2], cup[2:], (250, 250, 250), -1)
    turns = (np.arange(8) + 0.5) * np.pi / 4
    for radius, colour in ((62, (255, 255, 255)), (57, (30, 25, 200))):
        corners = np.c_[np.cos(turns), np.sin(turns)] * radius + (390, 90)
        cv2.fillPoly(image, [corners.round().astype(np.int32)], colour, cv2.LINE_AA)
    cv2.putText(image, "STOP", (345, 102), cv2.FONT_HERSHEY_DUPLEX, 1.15, (255, 255, 255), 3)
    boxes = {"person": [85, 32, 243, 343], "cup": cup, "stop_sign": [333, 33, 447, 147]}
    return image, [{"id": k, "label": n, "box": b} for k, (n, b) in enumerate(boxes.items(), 1)]


def starter():
    (HERE / "starter").mkdir(exist_ok=True)
    for pattern in ("manifest.json", "*.int8.cpu.onnx", "gaze.*", "spatial.*", "temporal.*"):
        for path in TEMPLATE.glob(pattern):
            shutil.copy(path, HERE / "starter")
    images, entities = zip(*map(drawing, range(0, 60, 15)))
    write_video(HERE / "drawing.mkv", images, 2, "ffv1", pix_fmt="bgr0")
    write_lines(Path("boxes.jsonl"), [{"time": k / 2, "entities": e} for k, e in enumerate(entities)])
    shutil.copy(HERE / "drawing.mkv", ".")
    run = "run", "drawing.mkv", "--device", "cpu", "--threads", 1, "--threshold", 0.05
    hoiedge(*run, "--tracks", "boxes.jsonl", "--output", HERE / "starter-given.jsonl")
    hoiedge(*run, "--output", HERE / "starter-detected.jsonl")


WORK.mkdir(exist_ok=True)
os.chdir(WORK)
trained()
intent()
starter()
