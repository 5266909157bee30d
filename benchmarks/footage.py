"""The real clips as a camera of a given size would send them, at 30 frames a second."""

from contextlib import closing
from itertools import cycle, islice, takewhile

import av
import cv2
import numpy as np

from benchmarks.clips import clip
from hoiedge.outputs.video import VideoWriter
from hoiedge.sources.recorded import read_frames

HD = (1280, 720)
TABLE = "people_at_table_one_by_one"


def excerpt(name, start, seconds, size=HD):
    """A slower clip's frames are repeated."""
    count = 0
    for frame in takewhile(lambda frame: frame.time < start + seconds, read_frames(clip(name))):
        while start + count / 30 <= frame.time:
            yield cv2.resize(frame.image, size)
            count += 1


def empty_room(seconds, size=HD):
    """Real footage, played back and forth, with sensor noise, flicker and a clock added."""
    images, rng = list(excerpt(TABLE, 0, 2, size)), np.random.default_rng(0)
    noises = [rng.normal(0, 3, images[0].shape).astype(np.int16) for _ in range(7)]
    for k, image in enumerate(islice(cycle(images + images[::-1]), 30 * seconds)):
        gain = 1 + 0.02 * np.sin(k)
        image = cv2.addWeighted(image, gain, noises[k % 7], 1, 0, dtype=cv2.CV_8U)
        place, scale = (size[0] * 3 // 4, size[1] * 19 // 20), size[1] / 720
        yield cv2.putText(image, f"12:00:{k // 30:02}", place, 0, scale, (255, 255, 255), 2)


def written(images, path):
    with closing(VideoWriter(path)) as writer:
        for k, image in enumerate(images):
            writer.write(image, k / 30)
    return path


def repeated(path, times, target):
    """The clip over and over, without encoding it again."""
    with av.open(target, "w") as output:
        for k in range(times):
            with av.open(path) as source:
                video = source.streams.video[0]
                copy = output.streams[0] if k else output.add_stream_from_template(video)
                for packet in source.demux(video):
                    if packet.dts is not None:
                        packet.pts, packet.dts = (
                            t + k * video.duration for t in (packet.pts, packet.dts)
                        )
                        packet.stream = copy
                        output.mux(packet)
    return target
