import pytest

from hoiedge import Entity
from hoiedge.core.checks import checked_entities
from hoiedge.core.labels import Vocabulary, spellings


@pytest.mark.parametrize(
    ("own", "known"),
    [
        ("glass", "cup"),
        ("screen", "tv"),
        ("monitor", "tv"),
        ("bat", "baseball_bat"),
        ("dish", "bowl"),
    ],
)
def test_a_word_with_several_meanings_is_no_synonym(own, known):
    assert Vocabulary([known]).find(own) is None
    assert not spellings(own) & spellings(known)


def test_a_detectors_classes_reach_wider_ones_but_not_a_users_own():
    wider = Vocabulary(["screen/monitor", "dish", "bat", "table"])
    assert [wider.find(name) for name in ("tv", "bowl", "baseball bat", "desk")] == [0, 1, 2, 3]
    own = Vocabulary(["glass", "screen"])
    assert own.find("cup") is own.find("tv") is None


def test_people_are_persons_in_any_number():
    labels = ["People", "persons", "Pedestrians", "women", "glass"]
    entities = checked_entities(Entity(k, label, (0, 0, 9, 9)) for k, label in enumerate(labels))
    assert [entity.label for entity in entities] == ["person"] * 4 + ["glass"]
