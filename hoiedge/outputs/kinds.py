"""Recognising hoiedge's own outputs by their content. No other file is replaced unless asked."""

import mmap
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import av
import cv2

from hoiedge.events import COLUMNS
from hoiedge.sources.recorded import open_container

ROW_COLUMNS = ("id", "snapshot", "clip")
"""What the command adds to an event's own columns."""
LIVE_COLUMNS = ("cut_off", "run")
"""And then, for a camera."""
EVENT_ID = "e[0-9a-f]{16}"
"""The letter keeps a spreadsheet from taking it for a number."""
VIDEO_TAG = "hoiedge"
"""A video's comment. For a camera, the run follows it."""
JPEG_TAG = b"\xff\xfe\x00\x09hoiedge"
"""A comment segment, which follows the JFIF header."""
JFIF_HEADER = 20
"""Bytes."""
_PNG_TAG = b"tEXtSoftware\0hoiedge"
_SOURCE = rb'\A\{"source":"(?:[^"\\\n]|\\.)*",'
_NUMBER = rb"[-+.\de]+"
_TORN_FIRST_LINE = rb'|\A\{"source":"[^\n}]*\Z'

Test = Callable[[Path], bool]


@dataclass(frozen=True)
class Kind:
    """Its tests are for regular files that are not empty."""

    name: str
    is_ours: Test
    from_camera: Test = lambda path: False
    """What a camera gave cannot be worked out again."""


def _has(pattern: bytes) -> Test:
    search = re.compile(pattern).match if pattern.startswith(rb"\A") else re.compile(pattern).search

    def test(path: Path) -> bool:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return bool(search(data))

    return test


def _video_tag(path: Path) -> str | None:
    """None if the video is not ours."""
    try:
        with open_container(f"file:{path}", format="mp4") as container:
            if len(container.streams) != 1 or not container.streams.video:
                return None
            if (tag := container.metadata.get("comment", "")).partition(" ")[0] == VIDEO_TAG:
                return str(tag)
            # Release 0.1 wrote no tag, but x264 notes its settings in the first packet.
            stream, settings = container.streams.video[0], bytes(next(container.demux()))
            if (
                re.search(rb" me=dia subme=1 .* bframes=0 .* crf=25\.0 ", settings)
                and stream.time_base.denominator == 90000
                and stream.codec_context.colorspace == 5
            ):
                return VIDEO_TAG if stream.frames else f"{VIDEO_TAG} live"
    except (av.FFmpegError, StopIteration):
        pass
    return None


def _is_timeline(path: Path) -> bool:
    if _has(rb"\A(?s:\x89PNG.{33})" + _PNG_TAG)(path):
        return True
    # Release 0.1 wrote no tag: lanes of 26 pixels under a white margin, above a line of 1,001.
    if not _has(rb"\A(?s:\x89PNG.{20})\x08\x02")(path) or (image := cv2.imread(str(path))) is None:
        return False
    lanes, rest = divmod(len(image) - 66, 26)
    line = image[-52:-51, -1042:-41]
    return bool(lanes > 0 and not rest and (image[:14] == 255).all() and (line == 228).all())


_CAMERA_ROW = _has(rb'"captured":\d|"run":"')
_COLUMN = "|".join([*COLUMNS, *ROW_COLUMNS, *LIVE_COLUMNS]).encode()

RESULTS = Kind(
    "a file of result lines",
    _has(_SOURCE + rb'"frame":\d+,"time":%s,"size":' % _NUMBER + _TORN_FIRST_LINE),
    _CAMERA_ROW,
)
EVENT_LINES = Kind(
    "a file of events",
    _has(_SOURCE + rb'"start":%s,"end":' % _NUMBER + _TORN_FIRST_LINE),
    _CAMERA_ROW,
)
EVENT_TABLE = Kind(
    "a table of events",
    _has(rb"\Asource(?:,(?:%s)){11,}\r?\n" % _COLUMN),
    _has(rb",(?:run|\d{9,}\.\d+)\r?\n"),
)
VIDEO = Kind(
    "an annotated video",
    lambda path: _video_tag(path) is not None,
    lambda path: _video_tag(path) != VIDEO_TAG,
)
SNAPSHOT = Kind("a snapshot", _has(rb"\A(?s:.{%d})" % JFIF_HEADER + re.escape(JPEG_TAG)))
REPORT = Kind("a report", _has(rb'\A(?s:<!doctype html>.{,200})"generator" content="hoiedge"'))
INTENT_LINES = Kind("a file of intents", _has(rb'\A\{"time":%s,"intent":' % _NUMBER))
INTENT_MODEL = Kind("an intent model", _has(rb'\A\{"intent_format":\d'))
TIMELINE = Kind("a timeline", _is_timeline)
PLOT = Kind(
    "a plot",
    # The second form is that of release 0.1.
    _has(
        rb"\A(?s:<\?xml .{,900})<dc:title>hoiedge</dc:title>"
        rb'|\A<svg [^>]* fill="none" font-family="sans-serif" font-size="12">\n<rect width="100%"'
    ),
)
