"""A short video as one picture that holds none of its footage: three moments and a timeline.

python examples/storyboard.py clip.mp4 story.png
"""

import sys
from pathlib import Path

import cv2
import numpy as np

import hoiedge
from hoiedge.outputs.charts import Bar, write_timeline

video, target = sys.argv[1:]
pipeline = hoiedge.Pipeline()
results = list(pipeline.run(video))
step = 1 / pipeline.settings.keyframe_rate
bars = [
    Bar(f"{i.subject} {i.predicate} {i.object}", result.time, result.time + step, i.score)
    for result in results
    for i in result.interactions
    if not i.horizon
]
write_timeline(Path(target), bars, 0, results[-1].time + step)
timeline = cv2.imread(target)

moments = []
for share in (0.1, 0.45, 0.8):
    result = results[int(share * len(results))]
    blank = np.zeros((*result.size[::-1], 3), np.uint8)
    boxes = np.array([entity.box for entity in result.entities] or [(0, 0, *result.size)])
    side = min(result.size)
    left = int(np.clip(boxes[:, ::2].mean() - side / 2, 0, result.size[0] - side))
    square = hoiedge.draw(blank, result, footage=False)[:side, left : left + side]
    moments.append(cv2.copyMakeBorder(square, 4, 4, 4, 4, cv2.BORDER_CONSTANT, value=(255,) * 3))
strip = np.hstack(moments)
scale = timeline.shape[1] / strip.shape[1]
size = timeline.shape[1], round(strip.shape[0] * scale)
cv2.imwrite(target, np.vstack([cv2.resize(strip, size, interpolation=cv2.INTER_AREA), timeline]))
