"""Made the files beside it. Run it from a checkout of commit a0332e3: python record.py FOLDER"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, os.getcwd())

import pytest
import torch

from hoiedge.bundles.starter import TEMPLATE
from hoiedge.core.files import sha256
from hoiedge.outputs.messages.mqtt import Mqtt
from hoiedge.outputs.messages.outbox import Undelivered
from hoiedge.outputs.messages.webhook import Webhook
from hoiedge_export.training.runs import Run
from tests.outputs.rig import PICTURE, Rig
from tests.support import ROOT, read_lines, write_lines
from tests.training.tools import tiny, train

HERE, WORK = Path(__file__).resolve().parent, Path(sys.argv[1]).resolve()
FIRST = ROOT / "tests/data/format1"


def hoiedge(*arguments):
    command = sys.executable, "-m", "hoiedge", *map(str, arguments)
    subprocess.run(command, check=True, env=os.environ | {"PYTHONPATH": f"{ROOT}:{ROOT}/export"})


def pack(name):
    shutil.make_archive(HERE / name, "xztar", name, owner="root", group="root")


def boxes():
    lines = read_lines(FIRST / "starter-given.jsonl")
    for line in lines:
        line["entities"] = [{k: e[k] for k in ("id", "label", "box")} for e in line["entities"]]
    return lines


def trained():
    shutil.unpack_archive(FIRST / "trained.tar.xz", ".", filter="data")
    options = *tiny(Path()), "--epochs", 25, "--batch", 8, "--precision", "fp32"
    with patch("hoiedge_export.training.features.cache_folder", lambda: WORK):
        train("labels.jsonl", "--output", "stopped", *options)
    shutil.copytree("stopped", "trained/cell")
    write_lines(Path("short.jsonl"), read_lines(Path("labels.jsonl"))[:4])
    # The starter finds gaze only in the drawing.
    os.utime(shutil.copy(FIRST / "drawing.mkv", "."), (1e9, 1e9))
    lines = boxes()[::2]
    for line in lines:
        doing = ("hold", 2), ("watch", 3)
        line["interactions"] = [{"subject": 1, "predicate": p, "object": o} for p, o in doing]
    write_lines(Path("drawing.jsonl"), lines)
    for name in ("short.jsonl", "drawing.jsonl"):
        shutil.copy(name, "trained")
    for name, own in {
        "own": ("short.jsonl",),
        "none": ("short.jsonl", "--no-gaze"),
        "unseen": ("short.jsonl", "--base", "starter"),
        "starter": ("drawing.jsonl", "--base", "starter"),
    }.items():
        with (
            patch("hoiedge_export.training.features.cache_folder", lambda: WORK / "trained"),
            patch.object(Run, "draw", side_effect=InterruptedError),
            pytest.raises(InterruptedError),
        ):
            train("--output", f"trained/{name}", *tiny(Path()), "--epochs", 2, *own)
        saved = torch.load(checkpoint := f"trained/{name}.training/horizon_0.pt")
        for tensors in (saved["model"], *saved["optimiser"]["state"].values()):
            for tensor in tensors.values():
                if tensor.ndim:  # so that it compresses to almost nothing
                    tensor.fill_(0.01)
        torch.save(saved, checkpoint)
    Path("trained/zones.json").write_text('{"right": [[0.5, 0], [1, 0], [1, 1], [0.5, 1]]}')
    pack("trained")
    run = "run", "labels0.mkv", "--model", "trained/cell", "--tracks", "labels.jsonl"
    run += "--device", "cpu", "--zones", "trained/zones.json", "--zone-events"
    hoiedge(*run, "--output", HERE / "lines.jsonl", "--events", HERE / "events.csv")
    hoiedge(*run, "--events", HERE / "events.jsonl")


def intent():
    example = ROOT / "examples/intent_recording.py"
    subprocess.run([sys.executable, example, "table"], check=True)
    Path("intent").mkdir()
    hoiedge("intent", "fit", *sorted(Path("table").glob("[ab]*")), "--output", "intent/table.json")
    pack("intent")
    shutil.unpack_archive(FIRST / "intent.tar.xz", ".", filter="data")
    listed = Path("recording/frames.jsonl")
    write_lines(listed, read_lines(listed)[:12])
    model = "--model", "intent/table.json"
    hoiedge("intent", "run", "recording", *model, "--output", HERE / "intent.jsonl")


def starter():
    phrases = "--activity", "drinking from a cup", "--activity", "standing", "--object", "broom"
    hoiedge("export", "starter", "--output", "exported", *phrases)
    (HERE / "starter").mkdir(exist_ok=True)
    manifest = Path("exported/manifest.json").read_text()
    for path in TEMPLATE.glob("*.onnx"):  # the hashes before the model hub's weights are added
        manifest = manifest.replace(sha256(Path("exported", path.name)), sha256(path))
    (HERE / "starter/manifest.json").write_text(manifest)
    shutil.copy("exported/own.safetensors", HERE / "starter")
    for role in ("gaze", "identifier", "spatial", "temporal"):
        shutil.copy(TEMPLATE / f"{role}.fp32.onnx", HERE / "starter")
    write_lines(Path("boxes.jsonl"), boxes())
    shutil.copy(FIRST / "drawing.mkv", ".")
    run = "run", "drawing.mkv", "--model", "exported", "--device", "cpu", "--threads", 1
    run += "--threshold", 0.05
    hoiedge(*run, "--tracks", "boxes.jsonl", "--output", HERE / "starter-given.jsonl")
    hoiedge(*run, "--output", HERE / "starter-detected.jsonl")


def service():
    """Killed during its second event, while no receiver answers."""

    def refuse(*_):
        raise Undelivered("it does not answer")

    (folder := Path("running")).mkdir()
    names = {"events": "events.csv", "output": "lines.jsonl", "video": "video.mp4"}
    names |= {"snapshots": "snapshots", "clips": "clips"}
    files = {option: folder / name for option, name in names.items()}
    receivers = {"mqtt": "mqtt://127.0.0.1/shop", "webhook": ["http://127.0.0.1/hook"]}
    with (
        patch.multiple(Mqtt, send=refuse, keep_alive=refuse),
        patch.multiple(Webhook, send=refuse),
        patch("hoiedge.outputs.recorder.cache_folder", lambda: folder),
        Rig(**files, **receivers) as rig,
        Rig(name="till", **receivers) as without_files,
    ):
        for one in (rig, without_files):
            one.events()
            for _ in range(4):
                one.show(PICTURE, push=0.8)
        shutil.copytree(folder, "service", ignore=shutil.ignore_patterns("*.lock"))
    hoiedge("report", "service/events.csv", "--output", "service/report.html")
    pack("service")


WORK.mkdir(exist_ok=True)
os.chdir(WORK)
for part in (trained, intent, starter, service):
    if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
        part()
