"""Against Mosquitto and an HTTP server."""

import base64
import json
import shutil
from threading import Event

import pytest
from prometheus_client.parser import text_string_to_metric_families

from hoiedge import OutputError, UsageError
from hoiedge.outputs import journal
from tests.outputs.rig import Rig, table
from tests.sources.servers import PASSWORD, Broker, Hook, free_port, until, web_server
from tests.sources.test_preview import get


def gist(messages):
    return [(message["id"], message["moment"]) for message in messages]


def both_moments(rows):
    return [(row["id"], moment) for row in rows for moment in ("start", "end")]


def metrics(port):
    text = get(f"http://127.0.0.1:{port}/metrics")[2].decode()
    assert PASSWORD not in text
    samples = (s for family in text_string_to_metric_families(text) for s in family.samples)
    return {(s.name.removeprefix("hoiedge_"), *s.labels.values()): s.value for s in samples}


def test_after_an_outage_every_message_arrives_in_order(tmp_path, caplog):
    hook, events, port = Hook(), tmp_path / "e.csv", free_port()

    def health():
        status, _, body = get(f"http://127.0.0.1:{port}/health")
        return status, len(json.loads(body)["faults"])

    with Broker(tmp_path) as broker, web_server(hook) as url:
        options = {"mqtt": broker.url, "webhook": [f"{url}/{PASSWORD}"], "health_at": str(port)}
        with Rig(name='"<script>\n', events=events, **options) as rig:
            until(lambda: broker.availability == ["online"])
            assert health() == (200, 0) and get(f"http://127.0.0.1:{port}/0.jpg")[0] == 404
            broker.stop()
            hook.status = lambda _: 503
            rig.events(20)
            until(lambda: health() == (503, 2))
            found = metrics(port)
            assert found["events_total", "0", "interaction", "ride", '"<script>\n'] == 20
            assert found["messages_waiting", f"mqtt://127.0.0.1:{broker.port}/***"] == 40
            broker.start()
            hook.status = lambda _: 204
            until(lambda: health() == (200, 0) and len(hook.received) == len(broker.received) == 40)
        until(lambda: broker.availability[-2:] == ["online", "offline"])
    ids = [{"id": id} for id, _ in gist(hook.received)[::2]]
    assert broker.received == hook.received and gist(hook.received) == both_moments(ids)
    assert [message["start"] for message in hook.received[::2]] == [2.5 * k for k in range(20)]
    assert base64.b64decode(hook.headers["Authorization"][6:]).decode() == f"viewer:{PASSWORD}"
    assert "trying again" in caplog.text and PASSWORD not in caplog.text


def test_a_stuck_receiver_holds_nothing_up_and_what_is_dropped_is_counted(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "MAX_WAITING", 6)
    hook, arrived, free, events = Hook(), Event(), Event(), tmp_path / "e.csv"

    def status(message):
        arrived.set()
        free.wait(30)
        return 422 if message["predicate"] == "bad" else 204

    hook.status = status
    with web_server(hook) as url, Rig(events=events, webhook=[url]) as rig:
        rig.events()
        assert arrived.wait(30)
        rig.events(7)
        rig.events(verb="bad")
        rig.events()
        assert len(table(events)) == 10 and not hook.received
        free.set()
        backlog = rig.recorder.run.backlogs[-1]
        until(lambda: not backlog.rows)
    sent = both_moments(table(events))
    assert gist(hook.received) == [sent[0], sent[-5], *sent[-2:]]
    assert (backlog.delivered, backlog.dropped) == (4, 16)


@pytest.mark.parametrize("torn", [0, 1, 40])
def test_a_kill_at_any_step_loses_and_repeats_no_row(tmp_path, torn):
    """A copy of the folder is what a kill leaves, less any of the journal's last line."""
    (live := tmp_path / "live").mkdir()
    with Rig(events=live / "e.csv") as rig:
        for k, scores in enumerate([{"ride": 1}] * 4 + [{}] * 4):
            rig.show(**scores)
            shutil.copytree(live, tmp_path / str(k))
    (whole,) = table(live / "e.csv")
    for k in range(2, 8):
        log = tmp_path / f"{k}/.e.csv.journal"
        log.write_bytes(log.read_bytes()[: -torn or None])
        for _ in range(2):
            with Rig(events=tmp_path / f"{k}/e.csv") as rig:
                rig.show()
        (row,) = table(*tmp_path.glob(f"{k}/e*.csv"))
        assert row["id"] == whole["id"] and not log.exists()
        assert row == whole if k >= 6 else row["cut_off"] == "True"


def test_messages_wait_for_the_next_run_and_a_recording_says_what_it_lost(tmp_path, monkeypatch):
    monkeypatch.setenv("HOIEDGE_CACHE", str(tmp_path))
    monkeypatch.setattr("hoiedge.outputs.messages.outbox._GRACE", 0.2)
    hook = Hook()
    hook.status = lambda _: 500
    with web_server(hook) as url:
        with Rig(webhook=[url]) as rig:
            rig.events(2)
        with (
            pytest.raises(OutputError, match="2 messages were not"),
            Rig(False, webhook=[url]) as rig,
        ):
            rig.events()
        hook.status = lambda _: 204
        with Rig(webhook=[url]):
            until(lambda: len(hook.received) == 4)
    assert [message["moment"] for message in hook.received] == ["start", "end"] * 2


@pytest.mark.parametrize(
    "address",
    ["me:{}@127.0.0.1", "mqtt://me:{}/a", "mqtt://me:1/{}@127.0.0.1", "mqtt://me:{}@127.0.0.1/#"],
)
def test_a_mistyped_address_is_refused_and_not_repeated(address):
    for option in ({"mqtt": address.format(PASSWORD)}, {"webhook": [address.format(PASSWORD)]}):
        with pytest.raises(UsageError) as caught:
            Rig(False, **option)
        assert PASSWORD not in str(caught.value)
