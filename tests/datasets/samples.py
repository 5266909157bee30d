"""Pieces of the public data sets' formats."""

import pickle

import cv2
import numpy as np


def corners(*box):
    return dict(zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True))


def genome_object(name, attention, split="train"):
    return {
        "class": name,
        "visible": True,
        "bbox": (24.0, 8.0, 10.0, 12.0),
        "attention_relationship": [attention],
        "spatial_relationship": ["in_front_of"],
        "contacting_relationship": ["holding"],
        "metadata": {"tag": "", "set": split},
    }


def write_genome(root, objects):
    person = {"bbox": np.array([[2, 4, 20, 30]], np.float32), "bbox_size": (48, 32)}
    files = {"person_bbox": dict.fromkeys(objects, person), "object_bbox_and_relationship": objects}
    (root / "annotations").mkdir(exist_ok=True, parents=True)
    for name, content in files.items():
        (root / "annotations" / f"{name}.pkl").write_bytes(pickle.dumps(content))
    for key in objects:
        (root / "frames" / key).parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(root / "frames" / key), np.full((32, 48, 3), 90, np.uint8))
    return root
