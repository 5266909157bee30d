"""Whether the intent is null for what a model was not fitted to, on CAD-120."""

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np

from hoiedge.intent.decoding import Decoder, Recogniser
from hoiedge.intent.fitting.episodes import episodes_of
from hoiedge.intent.fitting.fit import fit
from hoiedge.intent.frames import Recording
from hoiedge.intent.restart import RestartingEnergy

LAGS = math.inf, 0.0


def null_shares(model, episode):
    """Of the episode's frames from time 0 on, for each of `LAGS`."""
    recogniser = Recogniser(model)
    evidence = list(
        map(RestartingEnergy(recogniser.energy).weigh, episode.frames, episode.features)
    )
    shares = []
    for lag in LAGS:
        decoder = Decoder(recogniser, lag)
        decided = [
            d for pair in zip(episode.times, evidence, strict=True) for d in decoder.take(*pair)
        ]
        shares.append(
            np.mean([intent is None for time, intent in decided + decoder.finish() if time >= 0])
        )
    return shares


def without_objects(episode):
    frames = tuple(replace(frame, objects=()) for frame in episode.frames)
    return episodes_of([Recording("", frames)])[0]


def after_waiting(episode):
    """The person first stands for half a minute as in the first frame."""
    waiting = [replace(episode.frames[0], time=time) for time in np.arange(-30, 0, 0.5)]
    return episodes_of([Recording("", (*waiting, *episode.frames))])[0]


def measure(episodes):
    """By case and subject, the null shares of each video. No model has seen its test subject."""
    cases = defaultdict(lambda: defaultdict(list))
    for subject in sorted({episode.subject for episode in episodes}):
        rest = [e for e in episodes if e.subject != subject]
        tested = [e for e in episodes if e.subject == subject]

        def add(case, model, videos, subject=subject):
            cases[case][subject] += [null_shares(model, video) for video in videos]

        whole, empty = fit(rest), [without_objects(episode) for episode in tested]
        add("a known task", whole, tested)
        add("a known task, after standing still for 30 s", whole, map(after_waiting, tested))
        add("no object in view", whole, empty)
        early = replace(whole, novelty=None)
        add("without `novelty`: a known task", early, tested)
        add("without `novelty`: no object in view", early, empty)
        for task in whole.tasks:
            own = [e for e in tested if e.task == task]
            add("a task left out", fit([e for e in rest if e.task != task]), own)
            known = [e for e in rest if e.task == task]
            # The two stacking tasks have no labelled intention, so no model can be fitted to one.
            if any(frame.intention for frame in known[0].frames):
                others = {e.task: e for e in tested if e.task != task}.values()
                for name, videos in (("one task", known), ("one video", known[:1])):
                    model = fit(videos)
                    add(f"model of {name}: that task", model, own)
                    add(f"model of {name}: another task", model, others)
    return cases
