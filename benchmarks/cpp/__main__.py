"""A C++ host against Python, on frames in memory: python -m benchmarks.cpp [speed|memory]"""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

from benchmarks.report import DATA, Report
from hoiedge import Entity, Pipeline
from hoiedge.cpp.cmake import cmake_folder
from hoiedge.sources.recorded import read_frames

CLIP, FRAMES = DATA / "clips/pour_coffee_hold_cup.mp4", 30


@contextmanager
def built_host():
    with TemporaryDirectory() as build:
        options = [f"-Dhoiedge_DIR={cmake_folder()}", "-DCMAKE_BUILD_TYPE=Release"]
        for step in (["-S", Path(__file__).parent, "-B", build, *options], ["--build", build]):
            subprocess.run(["cmake", *step], stdout=subprocess.DEVNULL, check=True)
        yield Path(build, "host")


@contextmanager
def cpp_host(program, clip=CLIP, frames=FRAMES):
    """A function from a scenario to its seconds, the host's megabytes and a checksum."""
    command, pipe = [program, clip, str(frames)], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as host:

        def play(threads, pushes, given):
            print(threads, pushes, int(given), file=host.stdin, flush=True)
            return tuple(map(float, host.stdout.readline().split()))

        yield play


def python_host():
    """The same as host.cpp."""
    images = [frame.image for frame in islice(read_frames(CLIP), FRAMES)]
    pipeline = Pipeline(device="cpu")

    def boxes(number):
        person = Entity(number, "person", (220, 50, 300, 240))
        return [person, Entity(number + 1, "bicycle", (170, 150, 360, 280))]

    def one(pushes, given):
        stream, total = pipeline.stream(), 0.0
        for k in range(pushes):
            result = stream.push(images[k % FRAMES], k / 30, boxes(k // 100 * 2) if given else None)
            for entity in result.entities:
                total += entity.box[0]
            for interaction in result.interactions:
                total += interaction.score
        return total

    def play(threads, pushes, given):
        start, total = perf_counter(), 0.0
        with ThreadPoolExecutor(threads) as pool:
            for part in pool.map(one, [pushes] * threads, [given] * threads):
                total += part
        return perf_counter() - start, total

    return play


def speed(report, cpp):
    python = python_host()
    for name, *scenario in (
        ("one thread", 1, 30, False),
        ("four threads", 4, 30, False),
        ("one thread, given boxes", 1, 150, True),
    ):
        # They take turns, so that a change in the machine's speed touches both. The first warms up.
        rounds = [(cpp(*scenario), python(*scenario)) for _ in range(10)][1:]
        pushes = scenario[0] * scenario[1]
        report.note(f"{name}: C++, frames a second", pushes / median(a[0] for a, _ in rounds))
        report.note(f"{name}: Python, frames a second", pushes / median(b[0] for _, b in rounds))
        report.at_most(
            f"{name}: C++ time over Python's", median(a[0] / b[0] for a, b in rounds), 1.05
        )
        report.at_most(f"{name}: rounds that differ", sum(a[2] != b[1] for a, b in rounds), 0)


def memory(report, cpp):
    """Each round has new threads and streams: four that detect, and four with changing tracks."""
    sizes = []
    for _ in range(15):
        cpp(4, 15, False)
        sizes.append(cpp(4, 485, True)[1])
    report.note("resident after 10,000 frames, MB", sizes[4])
    report.at_most("growth over the next 20,000, MB", sizes[-1] - sizes[4], 2)


def main():
    report = Report()
    with built_host() as program, cpp_host(program) as cpp:
        for job in (speed, memory):
            if job.__name__ in sys.argv or len(sys.argv) == 1:
                job(report, cpp)
    report.finish()


if __name__ == "__main__":
    main()
