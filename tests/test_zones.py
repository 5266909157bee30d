import numpy as np
import pytest

from hoiedge import Entity, InputError, Interaction, Pipeline, UsageError, Zone
from hoiedge.zones import locate, read_zones
from tests.sources.servers import RIDING

FRAME = np.zeros((180, 640, 3), np.uint8)
LEFT = Zone("left", [(0, 0), (0.5, 0), (0.5, 1), (0, 1)])


def test_membership_agrees_with_counting_crossings():
    rng = np.random.default_rng(0)
    for _ in range(20):
        corners, points = rng.uniform(0, 100, (7, 2)), rng.uniform(0, 100, (50, 2))
        cups = [Entity(k, "cup", (x - 3, y - 3, x + 3, y + 3)) for k, (x, y) in enumerate(points)]
        (x0, y0), (x1, y1), (x, y) = corners.T, np.roll(corners, 1, 0).T, points.T[..., None]
        crossed = ((y0 > y) != (y1 > y)) & (x < x0 + (y - y0) * (x1 - x0) / (y1 - y0))
        found = locate(cups, [Zone("z", corners)], (100, 100))
        assert [bool(cup.zones) for cup in found] == (crossed.sum(1) % 2 == 1).tolist()


def test_people_are_placed_by_their_feet_even_at_the_edge():
    floor = Zone("floor", [(0, 0.8), (1, 0.8), (1, 1), (0, 1)])
    entities = [Entity(k, label, (9, 0, 30, 190)) for k, label in enumerate(["person", "cup"])]
    assert [e.zones for e in locate(entities, [floor, LEFT], (640, 180))] == [
        ("floor", "left"),
        ("left",),
    ]


@pytest.mark.parametrize(("zones_only", "subjects"), [(False, {1, 11}), (True, {1})])
def test_results_and_events_name_their_zones(zones_only, subjects):
    others = [Entity(e.id + 10, e.label, tuple(np.add(e.box, (400, 0) * 2))) for e in RIDING]
    pipeline, events = Pipeline(device="cpu", zones_only=zones_only, threshold=0.5), []
    with pipeline.stream(zones=[LEFT], on_end=events.append) as stream:
        results = [stream.push(FRAME, k / 4, [*RIDING, *others]) for k in range(4)]
    for result in results:
        assert {i.subject.id for i in result.interactions if i.predicate == "ride"} == subjects
        assert [e.get("zones") for e in result.to_dict()["entities"]][1:3] == [["left"], None]
    riding = {e.subject.id: e.to_dict()["zones"] for e in events if e.predicate == "ride"}
    assert riding == {key: ["left"] if key == 1 else [] for key in subjects}


@pytest.mark.parametrize(
    "corners",
    [None, [(0, 0), (9, 9)], [(0, 0), (5, 5), (9, 9)], [(0, 0), (9, 0), (np.nan, 9)], [1, 2, 3]],
)
def test_what_is_no_polygon_is_refused(corners):
    with pytest.raises(UsageError, match="zone door"):
        Zone("door", corners)


def test_a_file_of_zones(tmp_path):
    path = tmp_path / "zones.json"
    path.write_text('{"left": [[0, 0], [0.5, 0], [0.5, 1], [0, 1]]}\r\n', "utf-8-sig")
    assert read_zones(path) == (LEFT,)
    path.write_text("[[0, 0], [1, 0], [1, 1]]")
    with pytest.raises(InputError, match="zones are written as"):
        read_zones(path)


def cups_in(zones, *places):
    cups = [Entity(k, "cup", (x - 3, y - 3, x + 3, y + 3)) for k, (x, y) in enumerate(places)]
    return locate(cups, zones, (640, 180))


def test_a_repeated_name_covers_each_polygon(tmp_path):
    path = tmp_path / "zones.json"
    path.write_text('{"z": [[0, 0], [90, 0], [0, 90]], "z": [[500, 0], [640, 0], [640, 180]]}')
    found = cups_in(read_zones(path), (9, 9), (300, 9), (630, 9))
    assert [cup.zones for cup in found] == [("z",), (), ("z",)]


def test_fractions_may_reach_past_the_edge():
    right = Zone("right", [(0.5, -0.1), (1.01, -0.1), (1.3, 1.2), (0.5, 1.01)])
    assert [cup.zones for cup in cups_in([right], (300, 90), (600, 170))] == [(), ("right",)]
    with pytest.raises(UsageError, match="in one or the other"):
        Zone("slip", [(0.2, 0.3), (8, 0.3), (0.9, 1)])


@pytest.mark.parametrize(
    "corners",
    [
        [(700, 0), (900, 0), (900, 99)],
        [(0, 1.1), (1, 1.1), (1, 1.5)],
        [(900, 0), (900, 400), (500, 400)],
    ],
)
def test_a_zone_outside_the_picture_is_refused(corners):
    with pytest.raises(InputError, match="zone far lies outside the picture of 640x180"):
        cups_in([LEFT, Zone("far", corners)])


def test_zones_are_sorted_by_name():
    right, everywhere = [(0.5, 0), (1, 0), (1, 1), (0.5, 1)], [(0, 0), (2, 0), (0, 2)]
    a, b = cups_in([Zone("right", right), LEFT, Zone("all", everywhere)], (600, 9), (9, 9))
    assert a.zones == ("all", "right")
    assert Interaction(a, "next_to", b, 1).zones == ("all", "left", "right")
