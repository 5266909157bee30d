"""A result drawn over its frame. In a crowd, what matters most gets the room for a label."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from hoiedge.core.arrays import Image
from hoiedge.results import SPATIAL_PREDICATES, Box, Entity, Interaction, Point, Result
from hoiedge.zones import Zone

Colour = tuple[int, int, int]

_PALETTE: tuple[Colour, ...] = (
    *((255, 190, 80), (110, 220, 110), (200, 130, 255), (230, 230, 90)),
    *((130, 150, 255), (255, 150, 190), (170, 240, 200), (240, 200, 200)),
)
_NOW: Colour = (60, 230, 255)
_AHEAD: Colour = (255, 110, 255)
_SPATIAL: Colour = (205, 205, 205)
_ZONE: Colour = (255, 255, 255)
_INK: Colour = (20, 20, 20)
_MAX_LINKS = 12
_MAX_NAMES = 10
_MAX_ACTIVITIES = 3
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def draw(image: Image, result: Result, zones: Sequence[Zone] = (), footage: bool = True) -> Image:
    """A copy of `image` with boxes, gaze arrows, and a labelled link per interacting pair.

    The image may be the result's frame at another scale.
    """
    scale = image.shape[1] / result.size[0]
    canvas = _Canvas(image.copy() if footage else np.full_like(image, 32), scale)
    outlines = [zone.outline(result.size) for zone in zones]
    edges = [(outline * scale).round().astype(np.int32) for outline in outlines]
    cv2.polylines(canvas.image, edges, True, _ZONE, canvas.stroke, cv2.LINE_AA)
    links = _links(result.interactions)
    active = {entity.id for link in links for entity in (link[0].subject, link[0].object)}
    active |= {entity.id for entity in result.entities if entity.activities}
    for entity in result.entities:
        canvas.box(entity.box, _colour(entity), entity.id in active or len(result.entities) == 1)
        _draw_body(canvas, entity)
    captions = []
    for link in links:
        start, end = _anchor(link[0].subject, 0.35), _anchor(link[0].object, 0.5)
        canvas.line(start, end, _link_colour(link[0]), dashed=link[0].horizon > 0)
        captions.append(((start[0] + end[0]) / 2, (start[1] + end[1]) / 2))
    for link, place in zip(links, captions, strict=True):
        canvas.label(_caption(link), place, _link_colour(link[0]), centred=True)
    by_interest = sorted(result.entities, key=lambda e: (e.id not in active, e.box[1] - e.box[3]))
    for entity in by_interest[: max(_MAX_NAMES, len(active))]:
        name = f"{entity} {entity.intent}" if entity.intent else str(entity)
        canvas.label(name, entity.box[:2], _colour(entity))
        for phrase, score in list(entity.activities.items())[:_MAX_ACTIVITIES]:
            canvas.label(f"{phrase} {score:.2f}", _anchor(entity, 0.85), _NOW, centred=True)
    for zone, outline in zip(zones, outlines, strict=True):
        canvas.label(zone.name, tuple(outline[0].tolist()), _ZONE)
    return canvas.image


def _links(interactions: tuple[Interaction, ...]) -> list[list[Interaction]]:
    """Per pair, what is worth saying: its verbs, what is coming, else where the two are."""
    now: dict[tuple[int, int], list[Interaction]] = {}
    ahead: dict[tuple[int, int], list[Interaction]] = {}
    spatial: dict[tuple[int, int], list[Interaction]] = {}
    for i in interactions:  # those of the present come first
        pair = i.subject.id, i.object.id
        if i.horizon:
            if all(i.predicate != other.predicate for other in now.get(pair, ())):
                ahead.setdefault(pair, [i])
        elif i.predicate not in SPATIAL_PREDICATES:
            now.setdefault(pair, []).append(i)
        elif pair[::-1] not in spatial:
            spatial.setdefault(pair, [i])
    ahead = {
        pair: link for pair, link in ahead.items() if link[0].predicate not in SPATIAL_PREDICATES
    }
    idle = [link for pair, link in spatial.items() if pair not in now and pair not in ahead]
    return [*now.values(), *ahead.values(), *(idle if len(idle) <= 3 else ())][:_MAX_LINKS]


def _caption(link: list[Interaction]) -> str:
    if link[0].horizon:
        return f"{link[0].predicate} in {link[0].horizon:g} s"
    return f"{', '.join(i.predicate for i in link[:3])} {link[0].score:.2f}"


def _link_colour(interaction: Interaction) -> Colour:
    if interaction.horizon:
        return _AHEAD
    return _SPATIAL if interaction.predicate in SPATIAL_PREDICATES else _NOW


def _colour(entity: Entity) -> Colour:
    return _PALETTE[entity.id % len(_PALETTE)]


def _anchor(entity: Entity, down: float) -> Point:
    left, top, right, bottom = entity.box
    return (left + right) / 2, top + (bottom - top) * down


def _draw_body(canvas: "_Canvas", entity: Entity) -> None:
    colour = _colour(entity)
    for hand in filter(None, entity.hands):
        canvas.dot(hand, colour)
    if entity.head:
        canvas.box(entity.head, colour, False)
        if gaze := entity.gaze:
            left, top, right, bottom = entity.head
            centre = (left + right) / 2, (top + bottom) / 2
            if gaze.in_frame is not None and gaze.in_frame < 0.5:  # such as at the camera
                canvas.ring(centre, (right - left) / 5, colour)
            else:
                canvas.arrow(centre, gaze.point, colour)


class _Canvas:
    def __init__(self, image: Image, scale: float) -> None:
        self.image, self._scale = image, scale
        unit = max(image.shape[:2]) / 1280
        self.stroke = max(1, round(2 * unit))
        self._text_scale = max(0.4, 0.6 * unit)
        self._labels: list[tuple[int, int, int, int]] = []

    def _pixel(self, point: Point) -> tuple[int, int]:
        return round(point[0] * self._scale), round(point[1] * self._scale)

    def box(self, box: Box, colour: Colour, bold: bool) -> None:
        stroke = max(2, self.stroke) if bold else max(1, self.stroke // 2)
        cv2.rectangle(self.image, self._pixel(box[:2]), self._pixel(box[2:]), colour, stroke)

    def dot(self, point: Point, colour: Colour) -> None:
        cv2.circle(self.image, self._pixel(point), 2 * self.stroke + 1, colour, -1, cv2.LINE_AA)

    def ring(self, centre: Point, radius: float, colour: Colour) -> None:
        pixels = max(3 * self.stroke, round(radius * self._scale))
        cv2.circle(self.image, self._pixel(centre), pixels, colour, self.stroke, cv2.LINE_AA)

    def line(self, start: Point, end: Point, colour: Colour, dashed: bool) -> None:
        points = (
            np.linspace(self._pixel(start), self._pixel(end), 12 if dashed else 2)
            .round()
            .astype(np.int32)
        )
        cv2.polylines(
            self.image, list(points.reshape(-1, 2, 2)), False, colour, self.stroke, cv2.LINE_AA
        )
        self.dot(end, colour)

    def arrow(self, start: Point, end: Point, colour: Colour) -> None:
        tip = min(0.4, 8 * self.stroke / max(1.0, self._scale * math.dist(start, end)))
        for shade, stroke in ((_INK, self.stroke + 2), (colour, self.stroke)):
            cv2.arrowedLine(
                self.image, self._pixel(start), self._pixel(end), shade, stroke, cv2.LINE_AA, 0, tip
            )

    def label(self, text: str, place: Point, colour: Colour, centred: bool = False) -> None:
        """At the first free spot near `place`; left out if there is none."""
        weight = max(1, self.stroke // 2)
        (width, height), _ = cv2.getTextSize(text, _FONT, self._text_scale, weight)
        margin = height // 4 + 1
        width, height = width + 2 * margin, height + 2 * margin
        x, y = self._pixel(place)
        left = max(0, min(x - centred * width // 2, self.image.shape[1] - width))
        # A name must touch its box; a caption can slide along its link.
        for step in (-1, 0, 1, -2, 2) if centred else (-1, 0):
            top = max(0, min(y + step * height, self.image.shape[0] - height))
            right, bottom = left + width, top + height
            if not any(
                left < c and a < right and top < d and b < bottom for a, b, c, d in self._labels
            ):
                self._labels.append((left, top, right, bottom))
                cv2.rectangle(self.image, (left, top), (right - 1, bottom - 1), colour, -1)
                corner = left + margin, bottom - margin - 1
                cv2.putText(
                    self.image, text, corner, _FONT, self._text_scale, _INK, weight, cv2.LINE_AA
                )
                return
