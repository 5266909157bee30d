"""COCO box AP of a detector."""

import contextlib
import io

import cv2
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from hoiedge.core.labels import tidy


def box_ap(detector, folder, limit=None):
    """AP over IoU 0.5 to 0.95, in points, on `folder/val`."""
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(folder / "val.json")
        categories = {tidy(category["name"]): key for key, category in truth.cats.items()}
        images, rows = sorted(truth.imgs)[:limit], []
        for key in images:
            found = detector(cv2.imread(str(folder / "val" / truth.imgs[key]["file_name"])))
            rows += [
                {
                    "image_id": key,
                    "category_id": categories[label],
                    "bbox": [*box[:2], *(box[2:] - box[:2])],
                    "score": score,
                }
                for box, score, label in zip(found.boxes, found.scores, found.labels, strict=True)
            ]
        scoring = COCOeval(truth, truth.loadRes(rows), "bbox")
        scoring.params.imgIds = images
        scoring.evaluate()
        scoring.accumulate()
        scoring.summarize()
    return 100 * scoring.stats[0]
