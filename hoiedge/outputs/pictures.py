"""Small annotated pictures, as the preview, snapshots and clips show them."""

from dataclasses import replace

import cv2

from hoiedge.core.arrays import Image
from hoiedge.core.pixels import Pixels, as_image
from hoiedge.core.scaling import scaled
from hoiedge.events import Event
from hoiedge.outputs.kinds import JFIF_HEADER, JPEG_TAG
from hoiedge.results import Result


def shrunk(pixels: Pixels, long_side: int) -> Image:
    """Drawing comes afterwards, so that it costs little and its text stays readable."""
    image = as_image(pixels)
    if (factor := long_side / max(image.shape)) >= 1:
        return image
    return scaled(image, *(max(1, round(side * factor)) for side in image.shape[1::-1]))


def focused(result: Result, event: Event) -> Result:
    """The result with nothing but the event's entities and interaction."""
    ids = {entity.id for entity in event.entities}
    return replace(
        result,
        entities=tuple(
            replace(e, activities={k: v for k, v in e.activities.items() if k == event.predicate})
            for e in result.entities
            if e.id in ids
        ),
        interactions=tuple(
            i
            for i in result.interactions
            if (i.subject.id, i.predicate, i.object.id, i.horizon) == event.key
        ),
    )


def jpeg(image: Image, quality: int = 80) -> bytes:
    content = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
    return content[:JFIF_HEADER] + JPEG_TAG + content[JFIF_HEADER:]
