import json

import pytest
from typer.main import get_command

from hoiedge import Pipeline, UsageError
from hoiedge.cli.main import app
from tests.cli.test_run import ENTITIES, make_clip
from tests.sources.servers import PASSWORD, Broker, free_port, motion_jpeg, web_server
from tests.support import ROOT, hoiedge, read_lines, write_lines

WHOLE = json.dumps({"all": [[0, 0], [1, 0], [1, 1], [0, 1]]})


@pytest.fixture
def plan(tmp_path, monkeypatch):
    """What the command makes of a config, which lies in another folder."""
    monkeypatch.setattr("hoiedge.cli.run_check.check", lambda made: plans.append(made) or 0)
    (tmp_path / "door.json").write_text(WHOLE)
    (tmp_path / "a.mp4").touch()
    plans = []

    def read(text, *options):
        (config := tmp_path / "site.toml").write_text(text)
        arguments = ["run", "--config", str(config), "--check", *map(str, options)]
        get_command(app).main(arguments, standalone_mode=False)
        return plans[-1]

    return read


def test_the_example_is_read_with_its_secrets_whatever_they_hold(plan, tmp_path, monkeypatch):
    monkeypatch.setenv("DOOR_PASSWORD", "a/b@c#%41")
    monkeypatch.setenv("MQTT_PASSWORD", "x")
    made = plan((ROOT / "examples/site.toml").read_text().replace("/var/lib/hoiedge/", ""))
    door, shelf = made.sources
    assert door.address.url == "rtsp://viewer:a%2Fb%40c%23%2541@door/stream"
    assert (door.name, len(door.zones), shelf.name, shelf.zones) == ("door", 1, "shelf", ())
    assert (made.targets.events, made.targets.health_at) == (tmp_path / "events.csv", "9642")


def test_the_command_line_wins_over_a_source_and_that_over_the_top(plan):
    text = """threshold = 0.1\nkeyframe-rate = 1\nfootage = false\nzones = "door.json"
        [[source]]\naddress = "a.mp4"\nthreshold = 0.2\nkeyframe_rate = 2\nhorizons = [0, 1]
        [[source]]\naddress = "a.mp4"\n"""
    made = plan(text, "--keyframe-rate", 3, "--footage")
    settings = [pipeline.settings for pipeline in made.load().values()]
    found = [(s.threshold, s.keyframe_rate, s.horizons) for s in settings]
    assert found == [(0.2, 3, {0, 1}), (0.1, 3, {0, 1, 3})] and made.targets.footage
    assert all(source.zones for source in made.sources)
    assert [source.name for source in plan(text, "/dev/video9").sources] == ["/dev/video9"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# a\nsnapshot = 'p'", "line 2: snapshot is not a key; did you mean snapshots"),
        ("[[sources]]\naddress = 'a'", "line 1: sources is not a key; did you mean source"),
        ("{0}{0}zone = 'z'", r"line 5, \[\[source]] 2: zone is not a key; did you mean zones"),
        ("{0}events = 'e.csv'", "events belongs above the first"),
        ("[[source]]\nurl = 'rtsp://me:{1}@cam'", "did you mean address"),
        ("[[source]]\nname = 'a'", "1 has no address"),
        ("source = 'rtsp://me:{1}@cam'", "write each source as"),
        ("threshold = 'high'{0}", "not valid TOML.*line 1"),
        ("mqtt = mqtt://me:{1}@host", "not valid TOML.*line 1"),
        ("threshold = '{1}'\n{0}", "line 1: threshold must be a number"),
        ("footage = 'off'\n{0}", "footage must be true or false"),
        ("events = 'rtsp://me:{1}@cam'\n{0}", "events got an address"),
        ("events = 'site.toml'\noverwrite = true\n{0}", "also an input"),
        ("keep_days = 0\n{0}", "above 0"),
        ("mqtt = 'mqtt://me:${{NOT_SET_HERE}}@host'", "variable NOT_SET_HERE, which is not set"),
        ("mqtt = 'mqtt://me:${{{1}@host'", "not of the form"),
        ("{0}zone_events = true", "needs --zones"),
        ("", "has a ..source"),
    ],
)
def test_a_mistake_is_named_with_its_place_and_without_a_secret(plan, text, message):
    with pytest.raises(UsageError, match=message) as caught:
        plan(text.format("[[source]]\naddress = 'a.mp4'\n", PASSWORD))
    assert PASSWORD not in str(caught.value)


def test_pipelines_share_engines_and_differ_in_settings(pipeline):
    other = Pipeline(exclude="Next To,away", share=pipeline)
    assert other.engines is pipeline.engines
    assert pipeline.settings.predicates - other.settings.predicates == {"next_to", "away"}
    with pytest.raises(UsageError, match="every predicate is excluded"):
        Pipeline(predicates=["hold"], exclude=["hold"], share=pipeline)


def test_each_source_has_its_own_zones_classes_and_predicates(tmp_path):
    make_clip(tmp_path / "a.mp4", 10)
    write_lines(tmp_path / "t.jsonl", [{"time": t, "entities": ENTITIES} for t in range(2)])
    (tmp_path / "z.json").write_text(WHOLE)
    (config := tmp_path / "site.toml").write_text(
        """events = "e.jsonl"\ntracks = "t.jsonl"\nthreads = 1\npredicates = ["next_to"]
        [[source]]\nname = "a"\naddress = "a.mp4"\nzones = "z.json"\nzone_events = true
        [[source]]\nname = "b"\naddress = "a.mp4"\nclasses = ["bicycle"]"""
    )
    done = hoiedge("run", "--config", config)
    assert done.returncode == 0 and "next_to" in done.stdout, done.stderr
    rows = read_lines(tmp_path / "e.jsonl")
    assert {(r["source"], r["predicate"], r["object"], *r["object_zones"]) for r in rows} == {
        *(("a", "enter", None), ("a", "leave", None)),
        *(("a", "next_to", 2, "all"), ("a", "next_to", 3, "all"), ("b", "next_to", 2)),
    }


def test_check_tries_everything_and_writes_nothing(tmp_path):
    with Broker(tmp_path) as broker, web_server(motion_jpeg) as url:
        before, dead = set(tmp_path.iterdir()), f"http://127.0.0.1:{free_port()}/{PASSWORD}"
        options = ["--events", tmp_path / "e.csv", "--mqtt", broker.url.replace("@", "x@")]
        options += ["--name=door", "--name=dead", "--webhook", dead, "--wait=4", "--threads=1"]
        done = hoiedge("run", url, dead, "--check", *options)
    assert done.returncode == 1 and PASSWORD not in done.stdout + done.stderr
    door, camera, mqtt, hook = done.stdout.splitlines()
    assert door == "ok     door: 320x180" and "Not authorized" in mqtt
    assert all(
        line.startswith("FAILED") and "Connection refused" in line for line in (camera, hook)
    )
    assert set(tmp_path.iterdir()) == before and not broker.availability
