"""Live sources and long runs: python -m benchmarks.live [PART...]

The parts are faults, overload, eight, streams and million.
The cameras are MediaMTX on loopback, playing a real 720p clip at 30 frames a second with a codec
keyframe every two seconds. scripts/test-tools.sh installs it.
"""

import math
import os
import socket
import sys
import time
from contextlib import ExitStack, closing, contextmanager
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np

from benchmarks.footage import TABLE, empty_room, excerpt
from benchmarks.report import DATA, run_parts
from benchmarks.speed import peak_megabytes
from hoiedge import Entity, Pipeline, Source, Zone
from hoiedge.outputs.preview.board import Tile
from hoiedge.outputs.preview.server import PreviewServer
from hoiedge.sources.recorded import read_frames
from tests.sources.servers import RtspCamera, Watcher, encoded, number_of
from tests.support import read_lines, write_video

CLIP = DATA / "clips" / "pour_coffee_hold_cup.mp4"


def footage(count, size=(1280, 720)):
    images = [cv2.resize(frame.image, size) for frame in islice(read_frames(CLIP), count)]
    return list(islice(cycle(images + images[::-1]), count))


def faults(report, folder):
    """From the server's return to the first keyframe with a person in it."""
    videos = cycle([encoded(footage(120, size), 30, 2) for size in ((1280, 720), (640, 360))])
    delays = {"a kill": [], "a freeze": [], "a change of resolution": []}
    rng = np.random.default_rng(0)
    with RtspCamera(folder, next(videos)) as camera, Watcher(Pipeline(), camera.url) as watcher:
        watcher.next()
        for fault in islice(cycle(delays), 12):
            time.sleep(rng.uniform(1, 2))
            before = max(entity.id for result in watcher.results for entity in result.entities)
            if fault == "a change of resolution":
                camera.video = next(videos)
            else:
                camera.kill() if fault == "a kill" else camera.freeze()
                time.sleep(rng.uniform(3, 9))
            start, width = time.monotonic(), camera.video[0].width
            if fault != "a change of resolution":
                camera.start() if fault == "a kill" else camera.thaw()
            result = watcher.next(lambda r, width=width: r.size[0] == width and r.entities)
            delays[fault].append(time.monotonic() - start)
            assert min(entity.id for entity in result.entities) > before, "a track bridged it"
    for fault, seconds in delays.items():
        report.at_most(f"seconds to resume after {fault}, worst of {len(seconds)}", max(seconds), 5)


@contextmanager
def stuck_viewers(tile, count):
    with closing(PreviewServer("0", [tile])) as server, ExitStack() as stack:
        server.start()
        for _ in range(count):
            viewer = stack.enter_context(socket.create_connection(server.server_address))
            viewer.sendall(b"GET /0.jpg HTTP/1.1\r\nHost: localhost\r\n\r\n" * 500)
        yield


def overload(report, folder):
    """Lag runs from the moment at which a picture, known by its number, was sent to the server."""
    images, pipeline = footage(300), Pipeline()
    stream, seconds = pipeline.stream(), {True: [], False: []}
    for number, image in enumerate(images[:150]):
        start = time.perf_counter()
        keyframe = stream.push(image, number / 30).keyframe
        seconds[keyframe].append(time.perf_counter() - start)
    work, video = float(np.median(seconds[True])), encoded(images, 30, 2)
    report.note("seconds of one keyframe's work", work)
    demand = work * pipeline.settings.keyframe_rate + 30 * np.median(seconds[False])
    cameras = math.ceil(3 / demand)
    cases = {
        "one camera, no overload": (pipeline, 1),
        "the same, with 8 viewers who never read": (pipeline, 1),
        f"one camera, {3 / work:.0f} keyframes/s": (Pipeline(keyframe_rate=3 / work), 1),
        f"{cameras} cameras, {cameras * demand:.1f}x the time": (pipeline, cameras),
    }
    for name, (chosen, count) in cases.items():
        lags, tile = [], Tile(Source("preview"), footage=True)

        def note(image, result, lags=lags, tile=tile):
            tile.show(image, result)
            lags.append(time.time() - camera.sent[number_of(image)])

        with RtspCamera(folder, video) as camera:
            sources = [Source(camera.url, str(k)) for k in range(count)]
            with Watcher(chosen, sources, on_frame=note) as watcher:
                watcher.next()
                with stuck_viewers(tile, 8 * ("viewers" in name)):
                    time.sleep(10 if chosen is pipeline and count == 1 else 30)
        quarter = len(lags) // 4
        loads = {result.source: result.load for result in watcher.results}.values()
        report.at_most(f"{name}: worst lag, s", max(lags), 1 + work)
        report.note("  median lag in the first quarter, s", np.median(lags[:quarter]))
        report.note("  median lag in the last quarter, s", np.median(lags[-quarter:]))
        report.note("  least frames a second", min(load.fps for load in loads))
        report.note("  least keyframes a second", min(load.keyframe_rate for load in loads))
        report.note("  most keyframes a second", max(load.keyframe_rate for load in loads))
        report.note("  cameras that say `overloaded`", sum(load.overloaded for load in loads))


def eight(report, folder):
    """Two busy cameras and six on an empty room. Serving them takes some of the same cores."""
    scenes = {
        "football": (excerpt("football_juggle", 0, 10), 1),
        "table": (excerpt(TABLE, 54, 10), 1),
        "empty": (empty_room(10), 6),
    }
    with ExitStack() as stack:
        videos = {name: encoded(list(images), 30, 2) for name, (images, _) in scenes.items()}
        sources = []
        for name, (_, count) in scenes.items():
            camera = stack.enter_context(RtspCamera(folder, videos[name]))
            sources += [Source(camera.url, f"{name} {k}") for k in range(count)]
        watcher = stack.enter_context(Watcher(Pipeline(), sources))
        watcher.next()
        start, cpu = time.time(), time.process_time()
        time.sleep(40)
        report.note("eight 720p cameras: CPU seconds a second", (time.process_time() - cpu) / 40)
    overloaded = {result.source for result in watcher.results if result.load.overloaded}
    # The first seconds hold every camera's first whole pass.
    results = [result for result in watcher.results if result.captured > start + 8]
    busy = [result for result in results if not result.source.startswith("empty")]
    report.at_least("  cameras that give results", len({result.source for result in results}), 8)
    report.at_most("  cameras that ever say `overloaded`", len(overloaded), 0)
    report.note("  worst lag, s", max(result.load.lag for result in results))
    report.note("  least frames a second of a busy one", min(result.load.fps for result in busy))
    seen = [any(entity.label == "person" for entity in result.entities) for result in busy]
    report.at_least("  share of the busy ones' results with a person", np.mean(seen), 0.8)


def streams(report, folder):
    def run(*clips):
        """The lines, and the peak memory in MB."""
        output = folder / "lines.jsonl"
        peak = peak_megabytes(sys.executable, "-m", "hoiedge", "run", *clips, "--output", output)
        return read_lines(output), peak

    images, clips = footage(150), []
    for k in range(4):
        variant = [cv2.flip(image, 1) if k % 2 else image for image in images[:: 1 - k // 2 * 2]]
        clips.append(write_video(folder / f"{k}.mp4", variant, 30, gop_size=60))
    together, memory = run(*clips)
    alone = [run(clip) for clip in clips]
    same = sum(
        lines == [line for line in together if line["source"] == str(clip)]
        for clip, (lines, _) in zip(clips, alone, strict=True)
    )
    least = min(peak for _, peak in alone)
    report.at_least("of four files at once, those with the lines that they give alone", same, 4)
    report.note("peak memory of one, MB", least)
    report.at_most("peak memory of four, as a multiple", memory / least, 1.5)


def million(report, _):
    """300 frames a second, so 6,667 keyframes; every track is replaced after a few seconds."""
    frame, ended, marks = np.zeros((180, 320, 3), np.uint8), [0], []

    def count(event):
        ended[0] += 1

    zone = Zone("left", [(0, 0), (0.5, 0), (0.5, 1), (0, 1)])
    stream = Pipeline(threads=1).stream(zones=[zone], on_end=count)
    for block in range(10):
        start = time.process_time()
        for number in range(block * 100_000, (block + 1) * 100_000):
            x = number % 900 / 30
            entities = (
                Entity(3 * (number // 900), "person", (110 + x, 25, 150 + x, 120)),
                Entity(3 * (number // 1300) + 1, "bicycle", (85 + x, 75, 180 + x, 140)),
                Entity(3 * (number // 200) + 2, "cup", (140, 50, 150, 62)),
            )
            stream.push(frame, number / 300, entities)
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        marks.append((time.process_time() - start, pages * os.sysconf("SC_PAGESIZE") / 2**20))
    seconds, memory = np.array(marks).T
    report.note("events in a million frames", ended[0])
    report.note("microseconds of CPU a frame", np.median(seconds) * 10)
    ratio = np.median(seconds[-3:]) / np.median(seconds[:3])
    report.at_most("time a frame, the last 300,000 over the first", ratio, 1.1)
    report.at_most("growth in memory after the first 100,000, MB", memory[-1] - memory[0], 5)


if __name__ == "__main__":
    run_parts(faults, overload, eight, streams, million)
