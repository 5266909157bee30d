"""The outputs without a model: made-up results, on a clock that the caller moves."""

import csv
import os
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from hoiedge import EventTracker, Interaction, Result, Source, Status
from hoiedge.outputs.recorder import Recorder
from hoiedge.outputs.targets import Targets
from tests.sources.servers import RIDING, pictures

PICTURE = pictures(1)[0]
NEVER_OPENED = "rtsp://127.0.0.1/cam"
NOON = time.mktime((2020, 3, 1, 12, 0, 0, 0, 0, -1))


class Rig:
    def __init__(self, live=True, name="door", start=NOON, **targets):
        self.now = self._start = start
        self._live, self._name, self._frames = live, name, 0
        source = Source(NEVER_OPENED if live else "clip.mp4", name)
        self.recorder = Recorder(Targets(**targets), [source], 1, clock=lambda: self.now)
        self._tracker = EventTracker(self.recorder.started, self.recorder.ended)

    def __enter__(self):
        self.recorder.start()
        self.recorder.changed(self._name, Status("running"))
        return self

    def __exit__(self, *_):
        with self.recorder:
            self._tracker.close()
            self.recorder.changed(self._name, Status("ended"))

    def show(self, image=PICTURE, seconds=0.5, **scores):
        """One keyframe, on which the person does these things to the bicycle."""
        doing = tuple(Interaction(RIDING[0], k, RIDING[1], score) for k, score in scores.items())
        size, seen = image.shape[1::-1], self.now - self._start
        result = Result(self._name, self._frames, seen, size, RIDING, doing)
        result = replace(result, captured=self.now if self._live else None)
        self._tracker.update(result)
        self.recorder.frame(image, result)
        self._frames += 1
        self.now += seconds

    def events(self, count=1, verb="ride", image=PICTURE):
        for scores in ([{verb: 0.9}] * 2 + [{}] * 3) * count:
            self.show(image, **scores)

    def wait(self, seconds, folder):
        """Files that were written since the last wait are dated by this clock."""
        for path in _files(folder):
            with suppress(FileNotFoundError):
                if path.stat().st_mtime > self.now + 1:
                    os.utime(path, (self.now, self.now))
        self.now += seconds


def table(*paths):
    return [row for p in paths for row in csv.DictReader(Path(p).read_text().splitlines())]


def _files(folder):
    """Unlike `rglob`, it allows for folders that are deleted meanwhile."""
    return (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)


def size_of(folder):
    total = 0
    for path in _files(folder):
        with suppress(FileNotFoundError):
            total += path.stat().st_size
    return total
