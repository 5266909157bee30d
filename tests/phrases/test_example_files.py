import pytest

from hoiedge.cli.options import parse_activities
from hoiedge.errors import InputError, UsageError
from hoiedge.phrases.lexicon import checked_activities


def test_the_pipeline_gets_the_very_files_that_the_command_checked(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "a.jpg").touch()
    asked = parse_activities(["waving = ~", f"waving={tmp_path}", "bowing"])
    assert asked["waving"].files == [tmp_path / "a.jpg"]
    (tmp_path / "b.jpg").touch()
    checked = checked_activities(asked)
    assert (checked["waving"].files, checked["bowing"]) == ([tmp_path / "a.jpg"], None)
    assert len(checked_activities({"waving": "~"})["waving"].files) == 2


@pytest.mark.parametrize("texts", [["a b=x", "a b=y"], ["a b=x", "a b"], ["a b=x", "a  b=y"]])
def test_a_phrase_cannot_have_two_sets_of_examples(texts):
    with pytest.raises(UsageError, match="'a b' is given twice"):
        checked_activities(parse_activities(texts))


def test_the_home_of_an_unknown_user_does_not_exist():
    with pytest.raises(InputError, match="~nobody-at-all/d do not exist"):
        assert parse_activities(["waving=~nobody-at-all/d"])["waving"].files
