from threading import Event

import numpy as np
import pytest

from hoiedge import Background, UsageError
from tests.sources.servers import RIDING, until

FRAME = np.zeros((180, 320, 3), np.uint8)


def test_submitting_never_waits_and_the_newest_frame_wins(pipeline):
    results, release, ended = [], Event(), []

    def hold_up(result):
        results.append(result)
        release.wait()

    with Background(pipeline.stream(on_end=ended.append), hold_up) as background:
        background.submit(FRAME, 0, RIDING)
        until(lambda: results)
        for k in range(1, 11):
            background.submit(FRAME, k / 10, RIDING)
        release.set()
    assert [(result.time, result.load.dropped) for result in results] == [(0, 0), (1, 9)]
    assert background.latest is results[-1] and "ride" in {event.predicate for event in ended}
    with pytest.raises(UsageError, match="closed"):
        background.submit(FRAME, 2)


def test_the_callers_buffer_may_be_used_again_at_once(pipeline, monkeypatch):
    stream, buffer, reused, seen = pipeline.stream(), np.full((270, 320), 7, np.uint8), Event(), []

    def push(frame, *rest, push=stream.push, **options):
        reused.wait()
        seen.append(frame.max())
        return push(frame, *rest, **options)

    monkeypatch.setattr(stream, "push", push)
    with Background(stream) as background:
        background.submit(buffer, entities=RIDING, pixel_format="nv12")
        buffer[:] = 200
        reused.set()
    assert seen == [7] and background.latest.size == (320, 180)


def test_events_end_when_frames_stop_coming(pipeline):
    ended = []
    stream = pipeline.stream(on_end=ended.append)
    for time in (0, 0.5):
        stream.push(FRAME, time, RIDING)
    stream.schedule.max_pause = 0.2
    with Background(stream) as background:
        background.submit(FRAME, 0.6, RIDING)
        until(lambda: ended)
        assert background.latest is None


def test_mistakes_are_raised_at_once_and_a_callbacks_error_is_not_lost(pipeline):
    background = Background(pipeline.stream(), lambda result: 1 / 0)
    with pytest.raises(UsageError, match="uint8"):
        background.submit(FRAME.astype(float))
    background.submit(FRAME, 1, RIDING)
    with pytest.raises(ZeroDivisionError):
        background.close()


def test_events_end_when_on_result_raises(pipeline):
    started, ended = [], []
    stream = pipeline.stream(on_start=started.append, on_end=ended.append)
    for time in (0, 0.5):
        stream.push(FRAME, time, RIDING)
    with pytest.raises(ZeroDivisionError), Background(stream, lambda result: 1 / 0) as background:
        background.submit(FRAME, 0.6, RIDING)
    assert started and [event.key for event in ended] == [event.key for event in started]
    assert background.latest is None
