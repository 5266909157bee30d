"""A picture of a run: a lane per intention, a lane per task with its confidence, and the time."""

from collections.abc import Sequence

import numpy as np

from hoiedge.core.arrays import Image
from hoiedge.intent.decoding import Decision
from hoiedge.outputs.timeline import Bar, draw_bars


def draw_timeline(decisions: Sequence[Decision]) -> Image:
    times = np.array([time for time, _ in decisions])
    edges = np.append(times, times[-1] + (np.median(np.diff(times)) if len(times) > 1 else 1))
    seen = [(edges[k], edges[k + 1], one) for k, (_, one) in enumerate(decisions) if one]
    bars = [Bar(one.intention, start, end, 1) for start, end, one in seen]
    bars += [Bar(f"task: {one.task}", start, end, one.confidence) for start, end, one in seen]
    return draw_bars(bars, edges[0], edges[-1])
