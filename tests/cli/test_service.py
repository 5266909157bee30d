from signal import SIGKILL, SIGTERM

from tests.cli.restarts import counted, restart
from tests.sources.servers import PASSWORD


def test_a_kill_loses_no_event_and_the_next_run_ends_those_that_were_open(tmp_path):
    rows, published, posted, said = restart(tmp_path, [SIGKILL, SIGTERM])
    assert len({row["id"] for row in rows}) == len(rows)
    expected = {(row["id"], moment) for row in rows for moment in ("start", "end")}
    for messages in (published, posted):
        # The one message that was under way at the kill may come twice.
        assert set(counted(messages)) == expected and len(messages) <= len(expected) + 1
    killed, stopped = (row for row in rows if (row["predicate"], row["subject"]) == ("ride", "1"))
    assert (killed["cut_off"], stopped["cut_off"]) == ("True", "") and float(killed["end"]) >= 1
    assert killed["run"] != stopped["run"]
    assert all((tmp_path / row["snapshot"]).is_file() for row in rows)
    for name in ("lag_seconds", "frame_rate", "stage_seconds_total"):
        assert f'hoiedge_{name}{{source="rtsp://127.0.0.1' in said
    names = [path.name for path in tmp_path.rglob("*")]
    assert PASSWORD not in str((rows, published, posted, said, names)) and "Traceback" not in said
