from rich.console import Console

from hoiedge import Entity, Event, EventTracker, Interaction, Result
from hoiedge.outputs.summary import Summary

PERSON = Entity(1, "person", (0, 0, 9, 9))


def table(*keyframes, spatial=False):
    """Each keyframe is the label of object 4 and what is done to it."""
    summary, console = Summary("a", spatial), Console(width=200)
    tracker = EventTracker(on_end=summary.add)
    for time, (label, *verbs) in enumerate(keyframes):
        thing = Entity(4, label, (0, 0, 2, 2))
        doing = tuple(Interaction(PERSON, verb, thing, 0.8) for verb in verbs)
        result = Result("a", time, time, (9, 9), (PERSON, thing), doing)
        tracker.update(result)
        summary.note(result)
    tracker.close()
    with console.capture() as captured:
        summary.show(console)
    return captured.get()


def test_one_id_has_one_class():
    text = table(*[("bottle", "hold")] * 2, *[("cup", "lift")] * 3)
    assert text.count("cup#4") == 2 and "bottle" not in text


def test_no_interactions_is_said_only_where_there_were_none():
    assert table(("cup",), ("cup",)) == "a: no interactions\n"
    assert "interactions (2) were too brief or too unsure" in table(
        ("cup", "hold"), ("cup", "lift")
    )


def test_an_event_without_an_object_is_shown_and_has_empty_cells():
    event = Event("a", PERSON, "waving [b]", None, 0, 1, 2, 0.8, 3, kind="activity")
    summary, console = Summary("a"), Console(width=200)
    summary.add(event)
    with console.capture() as captured:
        summary.show(console)
    assert captured.get().split()[-6:] == ["1.0", "2.0", "person#1", "waving", "[b]", "0.80"]
    assert str(event) == "1.0-2.0 s: person#1 waving [b] 0.80"
    assert [event.to_dict()[name] for name in ("object", "object_label")] == [None, None]


def test_spatial_events_are_shown_only_if_asked_for_or_alone():
    both = [("=1+[/b]", "hold", "next_to")] * 2
    assert "next_to" not in table(*both) and "=1+[/b]#4" in table(*both)
    assert "next_to" in table(*both, spatial=True)
    assert "next_to" in table(*[("cup", "next_to")] * 2)
