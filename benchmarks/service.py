"""Running as a service: python -m benchmarks.service [restarts] [outage] [month] [cost] [page]

The camera is MediaMTX, and the receivers are Mosquitto and an HTTP server, all on loopback.
"""

import contextlib
import io
import logging
import os
import time
from collections import defaultdict
from signal import SIGKILL, SIGTERM

import numpy as np
import psutil

from benchmarks.live import footage
from benchmarks.report import run_parts
from hoiedge import Pipeline, Source
from hoiedge.outputs.recorder import Recorder
from hoiedge.outputs.rows import CsvWriter
from hoiedge.outputs.targets import Targets
from tests.cli.restarts import counted, restart
from tests.outputs.rig import Rig, size_of, table
from tests.outputs.test_bounds import DAY, everything
from tests.sources.servers import PASSWORD, Broker, Hook, free_port, until, web_server
from tests.sources.test_preview import chromium
from tests.support import hoiedge, write_video


def _judge_delivery(report, rows, published, posted):
    expected = {(row["id"], moment) for row in rows for moment in ("start", "end")}
    report.note("events", len(rows))
    report.at_most("rows repeated", len(rows) - len(expected) / 2, 0)
    for name, messages in (("MQTT", published), ("webhook", posted)):
        found = counted(messages)
        report.at_most(f"{name}: messages without a row, or missing", len(expected ^ {*found}), 0)
        report.at_most(f"{name}: messages repeated", len(messages) - len(found), 0)
    in_order = list(counted(published)) == list(counted(posted))
    ends = [id for id, moment in counted(published) if moment == "end"]
    report.at_least("all in the rows' order", in_order and ends == [row["id"] for row in rows], 1)


def restarts(report, folder):
    rng = np.random.default_rng(0)
    found = restart(folder, [SIGKILL, SIGTERM] * 10, lambda _: time.sleep(rng.uniform(0, 2)))
    _judge_delivery(report, *found[:3])
    runs = {row["run"] for row in found[0] if row["cut_off"]}
    report.at_least("of ten kills, those whose open events are marked", len(runs), 10)
    report.at_most("passwords shown", str(found).count(PASSWORD), 0)


def outage(report, folder):
    def pause(broker):
        broker.stop()
        time.sleep(30)
        broker.start()
        time.sleep(5)

    _judge_delivery(report, *restart(folder, [SIGTERM], pause)[:3])


def month(report, folder):
    """Four events every quarter of an hour, every output, and a webhook that never answers."""
    limit, verbs = 100e6, dict.fromkeys(["hold", "push", "ride", "watch"], 0.9)
    dead = [f"http://127.0.0.1:{free_port()}/"]
    options = {"keep_gb": limit / 1e9, "webhook": dead, "preview_at": "0"}
    sizes, memory = [], []
    with contextlib.redirect_stdout(io.StringIO()) as said:
        with Rig(**everything(folder), **options) as rig:
            for quarter in range(30 * 96):
                for scores in [verbs] * 2 + [{}] * 3:
                    rig.show(**scores)
                rig.now += 897.5
                if quarter % 8 == 0:
                    rig.wait(0, folder)
                    said.truncate(said.seek(0))
                    sizes.append(size_of(folder))
                    memory.append(psutil.Process().memory_info().rss / 1e6)
            dropped = rig.recorder.run.backlogs[-1].dropped
        oldest = min(path.stat().st_mtime for path in folder.rglob("*.jpg"))
    report.at_most("most disk used, as a share of the limit", max(sizes) / limit, 1)
    report.note("days of snapshots that fit", (rig.now - oldest) / DAY)
    report.note("messages dropped", dropped)
    weeks = [np.median(week) for week in np.array_split(memory, 4)]
    report.note("most memory, MB", max(memory))
    report.note("growth from the first week to the third, as the queue fills", weeks[2] - weeks[0])
    report.at_most("growth from the third week to the fourth, MB", weeks[3] - weeks[2], 5)


def cost(report, folder):
    """10 s of a real 720p30 clip. Each figure is the best of three, taken in turns."""
    source, pipeline = Source(write_video(folder / "in.mp4", footage(300), 30)), Pipeline()
    wall, cpu = defaultdict(list), defaultdict(list)
    with Broker(folder) as broker, web_server(hook := Hook()) as url:
        sent = {"mqtt": broker.url, "webhook": [url], "preview_at": "0", "health_at": "0"}
        cases = {"none": {}, "all": everything(folder) | sent}
        cases["all but --video"] = cases["all"] | {"video": None}
        for name, targets in [*cases.items()] * 3:
            with (
                contextlib.redirect_stdout(io.StringIO()),
                Recorder(Targets(**targets), [source]) as out,
            ):
                out.start()
                start = time.perf_counter(), time.process_time()
                callbacks = {"on_start": out.started, "on_end": out.ended}
                for frame in pipeline.turns(source, on_status=out.changed, **callbacks).lazily():
                    out.frame(*frame)
                wall[name].append(time.perf_counter() - start[0])
                cpu[name].append(time.process_time() - start[1])
        until(lambda: hook.received == broker.received != [])
    report.note("events", len(table(folder / "e.csv")))
    report.note("no outputs, times real time", 10 / min(wall["none"]))
    for name in list(cases)[1:]:
        report.at_most(f"{name}: share of speed lost", 1 - min(wall["none"]) / min(wall[name]), 0.1)
        report.note("  the same by CPU time", 1 - min(cpu["none"]) / min(cpu[name]))


def page(report, folder):
    """100,000 events of eight cameras over a month, each naming a real snapshot."""
    with (
        contextlib.redirect_stdout(io.StringIO()),
        Rig(events=folder / "seed.csv", snapshots=folder / "s") as rig,
    ):
        rig.events(20, image=footage(1)[0])
    seeds, rng = table(folder / "seed.csv"), np.random.default_rng(0)
    with contextlib.closing(CsvWriter(folder / "e.csv", list(seeds[0]))) as writer:
        for k, start in enumerate(np.sort(rng.uniform(0, 30 * DAY, 100_000)).round(3).tolist()):
            camera, verb, thing, zone, seconds = rng.integers(0, (8, 4, 6, 3, 30)).tolist()
            row = {"source": f"camera {camera}", "id": f"e{k:016x}", "subject": k // 5}
            row |= {"start": start, "end": start + seconds, "captured": rig.now + start}
            row |= {"predicate": ("hold", "carry", "pick_up", "watch")[verb]}
            row |= {"object_label": ("cup", "book", "bottle", "bowl", "laptop", "knife")[thing]}
            row |= dict.fromkeys(["zones", "object_zones"], f"shelf {zone}")
            writer.write(seeds[k % 20] | row)
    start, used = time.perf_counter(), sum(os.times()[2:4])
    done = hoiedge("report", folder / "e.csv")
    assert "100,000 events" in done.stdout, done.stderr
    report.at_most("seconds to write the report", time.perf_counter() - start, 10)
    report.note("  of CPU time", sum(os.times()[2:4]) - used)
    report.note("its size, MB", (folder / "e.html").stat().st_size / 1e6)
    with chromium(folder) as browser:
        start = time.perf_counter()
        browser.get((folder / "e.html").as_uri())
        shown = browser.execute_script(
            "return [...document.images].filter((i) => i.naturalWidth).length"
        )
        report.note("seconds for Chromium to open it", time.perf_counter() - start)
    report.at_least("pictures shown", shown, 300)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    run_parts(restarts, outage, month, cost, page)
