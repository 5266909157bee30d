"""The command as a service that is stopped again and again, for a test and a benchmark."""

import signal
import subprocess
import sys
from collections import Counter
from urllib.request import urlopen

from tests.outputs.rig import table
from tests.sources.servers import (
    RIDING,
    Broker,
    Hook,
    RtspCamera,
    encoded,
    free_port,
    pictures,
    until,
    web_server,
)
from tests.support import write_lines


def restart(folder, signals, pause=lambda broker: None):
    """One run for each signal. Returns the rows, both receivers' messages and all that was said.

    One person rides throughout while others pass through a zone, so events are always open.
    """
    person, bicycle = (entity.to_dict() for entity in RIDING)
    lines = [{"time": t / 2, "entities": [person, bicycle]} for t in range(600)]
    for k, line in enumerate(lines):
        line["entities"].append(person | {"id": 9 + k // 2, "box": [250, 20, 290, 120]})
    write_lines(folder / "tracks.jsonl", lines)
    (folder / "zones.json").write_text('{"right": [[0.7, 0], [1, 0], [1, 1], [0.7, 1]]}')
    hook, port, said = Hook(), free_port(), folder / "said.txt"
    with (
        RtspCamera(folder, encoded(pictures(10), 10, 0.2)) as camera,
        Broker(folder) as broker,
        web_server(hook) as url,
        said.open("a") as log,
    ):
        (config := folder / "site.toml").write_text(
            f'events = "e.csv"\nsnapshots = "s"\nclips = "c"\ntracks = "tracks.jsonl"\n'
            f'mqtt = "{broker.url}"\nwebhook = "{url}"\nhealth_at = {port}\nthreads = 1\n'
            "threshold = 0.5\n"
            f'[[source]]\naddress = "{camera.url}"\nzones = "zones.json"\nzone_events = true\n'
        )
        command = [sys.executable, "-m", "hoiedge", "run", "--config", config, "--wait=inf"]
        for number in signals:
            before = len(hook.received)
            with subprocess.Popen(command, stdout=log, stderr=log) as process:
                try:
                    known = {message["run"] for message in hook.received}
                    until(lambda k=known, n=before: _has_left(hook.received[n:], k), 120)
                    with urlopen(f"http://127.0.0.1:{port}/metrics") as answer:
                        print(answer.read().decode(), file=log, flush=True)
                    pause(broker)
                    process.send_signal(number)
                    assert process.wait(60) == (-number if number == signal.SIGKILL else 0)
                finally:
                    process.kill()
            until(lambda: broker.availability[-1] == "offline")
        until(lambda: set(counted(broker.received)) == set(counted(hook.received)))
    return table(*folder.glob("e*.csv")), broker.received, hook.received, said.read_text()


def _has_left(messages, earlier_runs):
    return any(m["predicate"] == "leave" and m["run"] not in earlier_runs for m in messages)


def counted(messages):
    return Counter((message["id"], message["moment"]) for message in messages)
