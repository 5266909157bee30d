"""For the tests of what users stored with earlier releases. `stored` is a folder of tests/data."""

import csv
import json
import shutil
from pathlib import Path

import onnx
import pytest

from hoiedge import Pipeline
from hoiedge.bundles.bundle import Bundle
from hoiedge.bundles.hub import bound, hub_file
from hoiedge.bundles.starter import TEMPLATE
from hoiedge.core.files import sha256
from tests.support import ROOT, hoiedge, read_lines, write_lines

FORMAT1, FORMAT2 = (ROOT / "tests/data" / name for name in ("format1", "format2"))
PIXELS = ("box", "head", "hands", "point", "origin", "pixel")


def assert_kept(found, stored, within, pixels=0.1, name=""):
    """Every stored field is there, with nearly its value. Later releases may add fields."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_kept(found[key], value, within, pixels, key)
    elif isinstance(stored, list):
        for ours, theirs in zip(found, stored, strict=True):
            assert_kept(ours, theirs, within, pixels, name)
    elif isinstance(stored, float):
        assert found == pytest.approx(stored, abs=pixels if name in PIXELS else within), name
    else:
        assert found == stored, name


def assert_same_lines(found, stored, within, pixels=0.1):
    """Scores that nearly tie may come in either order."""

    def keyed(line):
        names = "subject", "predicate", "object", "horizon"
        return line | {"interactions": {tuple(map(i.get, names)): i for i in line["interactions"]}}

    assert_kept([*map(keyed, found)], [*map(keyed, read_lines(stored))], within, pixels)


def unpack(archive, folder):
    shutil.unpack_archive(archive, folder, filter="data")


def cpu_pipeline(model):
    return Pipeline(model, "cpu", threshold=0, threads=1)


def results(pipeline, clip, tracks=None):
    return [result.to_dict() for result in pipeline.run(clip, tracks)]


def assert_same_outputs(stored, *options):
    """The bundle `cell` writes the stored lines and events, with those lines as its tracks."""
    run = "run", "labels0.mkv", "--model", "cell", "--tracks", stored / "lines.jsonl", *options
    for outputs in (("--events", "e.csv", "--output", "lines.jsonl"), ("--events", "e.jsonl")):
        done = hoiedge(*run, "--device", "cpu", *outputs)
        assert done.returncode == 0, done.stderr

    lines, before = read_lines(Path("lines.jsonl")), read_lines(stored / "lines.jsonl")
    assert [len(x["interactions"]) for x in lines] == [len(x["interactions"]) for x in before]
    assert_same_lines(lines, stored / "lines.jsonl", 1e-3)
    assert_kept(read_lines(Path("e.jsonl")), read_lines(stored / "events.jsonl"), 2e-3)

    def rows(path):
        table = csv.DictReader(path.read_text().splitlines())
        return table.fieldnames, [row | {"score": float(row["score"])} for row in table]

    (columns, events), (old_columns, old_events) = rows(Path("e.csv")), rows(stored / "events.csv")
    assert columns[: len(old_columns)] == old_columns
    assert_kept(events, old_events, 2e-3)


def assert_same_intents(stored, folder):
    """The recording is cut to as many frames as were read then."""
    before = read_lines(stored / "intent.jsonl")
    unpack(FORMAT1 / "intent.tar.xz", folder)
    unpack(stored / "intent.tar.xz", folder)
    listed = folder / "recording/frames.jsonl"
    write_lines(listed, read_lines(listed)[: len(before)])
    model = "--model", folder / "table.json", "--device", "cpu"
    done = hoiedge("intent", "run", folder / "recording", *model, "--output", "-")
    assert done.returncode == 0, done.stderr
    lines = [*map(json.loads, done.stdout.splitlines())]
    assert_kept(lines, before, 0.01)


def exported_starter(stored, folder):
    """As `hoiedge export starter` wrote it, but for the graphs that a CPU does not take."""
    bundle = Bundle.open(stored / "starter")
    manifest, phrases = (bundle.folder / "manifest.json").read_text(), bundle.manifest.phrases

    def find(wanted):
        """A file that today's starter still has is not kept twice."""
        for place in (bundle.folder, TEMPLATE):
            if (path := place / wanted.file).exists() and sha256(path) == wanted.sha256:
                return path
        pytest.fail(f"the starter's {wanted.file} has changed; keep the old one in {bundle.folder}")

    for role in bundle.manifest.graphs:
        variant = bundle.variant(role, "cpu")
        model, path = onnx.load(find(variant)), folder / variant.file
        origin = hub_file(model)
        with path.open("wb") as file:
            file.writelines(bound(model, origin.tensors() if origin else {}))
        manifest = manifest.replace(variant.sha256, sha256(path))
    for wanted in (phrases.bank, phrases.own) if phrases else ():
        shutil.copy(find(wanted), folder)
    (folder / "manifest.json").write_text(manifest)
    return cpu_pipeline(folder)


def assert_same_starter(starter, stored, boxes, monkeypatch, folder):
    """`boxes` is "given" or "detected"."""
    monkeypatch.chdir(FORMAT1)
    before, tracks = stored / f"starter-{boxes}.jsonl", None
    if boxes == "given":
        lines = read_lines(before)
        for line in lines:
            line["entities"] = [{k: e[k] for k in ("id", "label", "box")} for e in line["entities"]]
        tracks = write_lines(folder / "boxes.jsonl", lines)
    # Another CPU rounds INT8 differently. These limits are how far the FP32 graphs are from it.
    assert_same_lines(results(starter, "drawing.mkv", tracks), before, within=0.1, pixels=10)
