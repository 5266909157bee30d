from dataclasses import replace

import pytest

from hoiedge import Entity, EventTracker, Intent, Interaction, Result

PERSON, CUP = Entity(1, "person", (0, 0, 9, 9)), Entity(2, "cup", (0, 0, 2, 2))


def spans(pattern, period=0.5):
    """Keyframes with (#) and without (.) the interaction, to the events' times."""
    started, ended = [], []
    tracker = EventTracker(started.append, ended.append)
    for k, mark in enumerate(pattern):
        held = (Interaction(PERSON, "hold", CUP, 0.8),) * (mark == "#")
        tracker.update(Result("a", k, k * period, (9, 9), (PERSON, CUP), held))
    tracker.close()
    assert [event.start for event in started] == [event.start for event in ended]
    assert all(event.score == pytest.approx(0.8) for event in ended)
    return [(event.start, event.end) for event in ended]


def test_a_short_gap_does_not_split_an_event():
    assert spans(".##.#..##.") == [(0.5, 4)]
    assert spans("##.##", period=5) == [(0, 20)]


def test_a_long_gap_does():
    assert spans("##...###") == [(0, 0.5), (2.5, 3.5)]


def test_one_keyframe_is_no_event_except_in_a_single_picture():
    assert spans("..#....#") == []
    assert spans("#") == [(0, 0)]


def test_what_is_done_already_is_not_also_about_to_be_done():
    ended = []
    tracker = EventTracker(on_end=ended.append)
    now, ahead = (Interaction(PERSON, "hold", CUP, 0.8, horizon) for horizon in (0, 1))
    for k, interactions in enumerate([(ahead,)] * 2 + [(now, ahead)] * 6):
        tracker.update(Result("a", k, k / 2, (9, 9), (PERSON, CUP), interactions))
    tracker.close()
    assert [(e.horizon, e.start, e.end) for e in ended] == [(1, 0, 0.5), (0, 1, 3.5)]


def test_no_event_bridges_a_restart():
    ended, held = [], (Interaction(PERSON, "hold", CUP, 0.8),)
    tracker = EventTracker(on_end=ended.append)
    for k in range(6):
        tracker.update(Result("a", k, k, (9, 9), (PERSON, CUP), held, restarted=k == 3))
    tracker.close()
    assert [(event.start, event.end) for event in ended] == [(0, 2), (3, 5)]


def keyframe(time, *interactions, **fields):
    return Result("a", 0, time, (9, 9), (), interactions, **fields)


def test_each_picture_between_restarts_has_its_events():
    ended = []
    tracker = EventTracker(on_end=ended.append)
    for k in range(3):
        tracker.update(keyframe(k, Interaction(PERSON, "hold", CUP, 0.8), restarted=k > 0))
    tracker.close()
    assert [(event.start, event.end) for event in ended] == [(0, 0), (1, 1), (2, 2)]


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
@pytest.mark.parametrize("ending", ["lapse", "restart", "close"])
def test_every_event_starts_and_ends_once_though_every_callback_raises(ending, error):
    calls = []

    def raising(kind):
        def callback(event):
            calls.append((kind, event.predicate))
            raise error(event.predicate)

        return callback

    tracker = EventTracker(raising("start"), raising("end"))
    verbs = "hold", "lift", "watch"
    doing = [Interaction(PERSON, verb, CUP, 0.8) for verb in verbs]
    tracker.update(keyframe(0, *doing))
    with pytest.raises(error, match="hold"):
        tracker.update(keyframe(1, *doing))
    tracker.update(keyframe(2))
    with pytest.raises(error, match="hold"):
        if ending == "close":
            tracker.close()
        else:
            tracker.update(keyframe(3, restarted=ending == "restart"))
    tracker.close()
    assert calls == [(kind, verb) for kind in ("start", "end") for verb in verbs]


def test_an_event_keeps_its_labels_and_sorts_its_zones():
    events = []
    tracker = EventTracker(events.append, events.append)
    for time, (label, zone) in enumerate([("vase", "till"), ("bottle", "door"), ("cup", "aisle")]):
        thing = replace(CUP, label=label, zones=(zone,), box=(0, 0, 2, 2 + time))
        tracker.update(keyframe(time, Interaction(PERSON, "hold", thing, 0.8)))
    tracker.close()
    assert [(str(event.object), event.object.box[3], event.zones) for event in events] == [
        ("bottle#2", 3, ("door", "till")),
        ("bottle#2", 4, ("aisle", "door", "till")),
    ]


def events_of(*keyframes):
    """Each keyframe is its predicates, and perhaps another label for the cup."""
    started, ended = [], []
    tracker = EventTracker(started.append, ended.append)
    for k, said in enumerate(keyframes):
        predicates, _, label = said.partition(":")
        thing = replace(CUP, label=label or CUP.label)
        done = tuple(Interaction(PERSON, name, thing, 0.8) for name in predicates.split())
        tracker.update(Result("a", k, k / 2, (9, 9), (PERSON, thing), done))
    tracker.close()
    assert sorted(event.key for event in started) == sorted(event.key for event in ended)
    return sorted((e.start, e.end, e.predicate, e.object.label) for e in ended)


def test_repeated_grasps_are_events_of_their_own():
    found = events_of("", "hold pick_up", "hold", "put_down", "hold pick_up", "hold")
    assert [event[:3] for event in found] == [
        (0.5, 0.5, "pick_up"),
        (0.5, 1, "hold"),
        (1.5, 1.5, "put_down"),
        (2, 2, "pick_up"),
        (2, 2.5, "hold"),
    ]


def test_an_id_has_one_class_in_all_its_events():
    found = events_of("hold:bottle", "hold:bottle", *[""] * 5, "pour", "pour")
    assert [event[2:] for event in found] == [("hold", "bottle"), ("pour", "bottle")]


def people_events(people, **kinds):
    started, ended = [], []
    tracker = EventTracker(started.append, ended.append, **kinds)
    for k, person in enumerate(people):
        entities = person, replace(CUP, zones=("a",))
        tracker.update(Result("a", k, k / 2, (9, 9), entities, captured=100 + k / 2))
    tracker.close()
    assert [event.key for event in started] == [event.key for event in ended]
    assert all(event.object is None and event.captured == 100 + event.start for event in ended)
    return ended


def test_a_person_enters_and_leaves_zones_and_a_wobble_on_the_border_does_not_count():
    path = [replace(PERSON, zones=tuple(mark.strip("."))) for mark in ".a...aa.abbbbb"]
    assert people_events(path) == []
    found = people_events(path, zone_events=True)
    assert [(e.predicate, *e.zones, e.start, e.end) for e in found] == [
        ("enter", "a", 2.5, 2.5),
        ("enter", "b", 4.5, 4.5),
        ("leave", "a", 4, 4),
        ("leave", "b", 6.5, 6.5),
    ]
    assert found[0].text == "person#1 enter a 1.00"


def test_each_intention_is_an_event():
    intents = [Intent(name, "tea", 0.9) for name in ["reach"] * 3 + ["pour"] * 4]
    people = [replace(PERSON, intent=intent) for intent in [None, *intents]]
    assert people_events(people) == []
    found = [
        (e.kind, e.predicate, e.start, e.end) for e in people_events(people, intent_events=True)
    ]
    assert found == [("intent", "reach", 0.5, 1.5), ("intent", "pour", 2, 3.5)]


def test_what_is_carried_off_keeps_the_zone_that_it_came_from():
    ended, person = [], replace(PERSON, zones=("aisle",))
    tracker = EventTracker(on_end=ended.append)
    for time, zone in enumerate(["shelf", "cart", "cart"]):
        tracker.update(keyframe(time, Interaction(person, "hold", replace(CUP, zones=(zone,)), 1)))
    tracker.close()
    (row,) = (event.to_dict() for event in ended)
    assert (row["subject_zones"], row["object_zones"]) == (["aisle"], ["shelf"])
    assert row["zones"] == ["aisle", "cart", "shelf"]


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([0.6, 0.6, 0.6, 0.6], []),
        ([0.6, 0.6, 0.8, 0.6, 0.6], [(1, 2)]),
        ([0.6, 0.8], []),
        ([0.8, 0.6], [(0, 0.5)]),
        ([0.6], [(0, 0)]),
    ],
)
def test_only_a_sure_keyframe_starts_an_event_except_in_a_single_picture(scores, expected):
    ended = []
    tracker = EventTracker(on_end=ended.append)
    for k, score in enumerate(scores):
        tracker.update(
            keyframe(k / 2, Interaction(PERSON, "hold", CUP, score), event_threshold=0.7)
        )
    tracker.close()
    assert [(event.start, event.end) for event in ended] == expected
