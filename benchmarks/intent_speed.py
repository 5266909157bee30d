"""The search at the paper's size, on one core: python -m benchmarks.intent_speed

14 tasks of 10 intentions each, out of 70; 28 classes; 10 objects and about 33 attention points a
frame. The parameters are random, which changes the answers and not the work.
"""

from dataclasses import replace
from time import perf_counter
from timeit import repeat

import numpy as np

from benchmarks.intent_scenes import simulate
from benchmarks.report import Report
from hoiedge.backends.select import open_backend
from hoiedge.intent.decoding import Decoder, Recogniser
from hoiedge.intent.features import FeatureReader
from hoiedge.intent.fitting.episodes import episodes_of
from hoiedge.intent.fitting.fit import fit
from hoiedge.intent.frames import Recording
from hoiedge.intent.patches import Patches

TASKS, INTENTIONS, PER_TASK, CLASSES, OBJECTS = 14, 70, 10, 28, 10


def paper_sized(random):
    """Simulated recordings, relabelled at random and with more objects."""
    frames = [frame for recording in simulate(1) for frame in recording.frames]
    names = [f"use_c{k % CLASSES}_c{(k * 5 + 1) % CLASSES}_{k}" for k in range(INTENTIONS)]
    for task in range(TASKS):
        own = [names[(5 * task + k) % INTENTIONS] for k in range(PER_TASK)]
        for row, frame in enumerate(frames[:100]):
            classes = [
                *own[row // 10].split("_")[1:3],
                *(f"c{k}" for k in random.choice(CLASSES, OBJECTS - 2)),
            ]
            things = frame.objects * OBJECTS
            objects = tuple(replace(things[k], id=k, label=c) for k, c in enumerate(classes))
            yield replace(frame, objects=objects, intention=own[row // 10], task=f"t{task}")


def seconds(recogniser, evidence, frames, lag):
    decoder, start = Decoder(recogniser, lag), perf_counter()
    for number in range(frames):
        decoder.take(number / 30, evidence[number % len(evidence)])
    decoder.finish()
    return perf_counter() - start


def main():
    frames = [replace(f, time=k / 30) for k, f in enumerate(paper_sized(np.random.default_rng(0)))]
    model = fit(episodes_of([Recording("paper-sized", tuple(frames))]))
    assert (len(model.tasks), len(model.intentions)) == (TASKS, INTENTIONS)
    recogniser, reader, start = Recogniser(model), FeatureReader(), perf_counter()
    evidence = [recogniser.energy.weigh(frame, reader.read(frame)) for frame in frames]
    weighing = (perf_counter() - start) / len(frames)
    report = Report()
    report.note(
        "attention points a frame", np.mean([len(e.sights.points) for e in evidence if e.sights])
    )
    short, long = (seconds(recogniser, evidence, n, np.inf) / n for n in (1000, 10000))
    report.at_least("search, frames a second over 1,000 frames", 1 / short, 1000)
    report.at_least("search, frames a second over 10,000 frames", 1 / long, 1000)
    report.at_most("time per frame, long over short", long / short, 1.2)
    report.at_least(
        "search with no lag, frames a second", 2000 / seconds(recogniser, evidence, 2000, 0), 1000
    )
    report.note("with features, rays and every term but the patch", 1 / (weighing + long))
    describe, pixels = Patches(open_backend("cpu", threads=1)), np.full((34, 2), 100.0)
    patching = min(repeat(lambda: describe(frames[0], pixels), number=1, repeat=10))
    report.note("with the patch term too", 1 / (weighing + long + patching))
    report.finish()


if __name__ == "__main__":
    main()
