"""What a user would put together without hoiedge: DETR in `transformers`, and ByteTrack.

python -m benchmarks.assembled VIDEO runs it at two detections a second, for measuring memory.
"""

import sys

import cv2
import supervision
import torch
from trackers import ByteTrackTracker
from transformers import AutoImageProcessor, AutoModelForObjectDetection

NAME = "facebook/detr-resnet-50"


class Assembled:
    def __init__(self, size=None):
        """`size` is the picture's longest and shortest edge, in place of the checkpoint's own."""
        edges = {"size": {"longest_edge": size[0], "shortest_edge": size[1]}} if size else {}
        self.processor = AutoImageProcessor.from_pretrained(NAME, **edges)
        self.model = AutoModelForObjectDetection.from_pretrained(NAME).eval()

    @torch.inference_mode()
    def detect(self, image):
        inputs = self.processor(images=cv2.cvtColor(image, cv2.COLOR_BGR2RGB), return_tensors="pt")
        (found,) = self.processor.post_process_object_detection(
            self.model(**inputs), target_sizes=[image.shape[:2]]
        )
        return supervision.Detections.from_transformers(found)


def track(path, detect, rate=None, seconds=float("inf"), **options):
    """Per frame on which `detect` ran (all, unless `rate` is given): its index and the tracks."""
    video = cv2.VideoCapture(str(path))
    frame_rate = video.get(cv2.CAP_PROP_FPS)
    tracker, index, done = ByteTrackTracker(frame_rate=rate or frame_rate, **options), 0, 0
    while index < seconds * frame_rate and video.grab():
        if rate is None or index / frame_rate + 5e-4 >= done / rate:
            tracks = tracker.update(detect(video.retrieve()[1]))
            done += 1
            yield index, tracks[tracks.tracker_id >= 0]
        index += 1


if __name__ == "__main__":
    for _ in track(sys.argv[1], Assembled().detect, rate=2, seconds=4):
        pass
