"""The work behind `hoiedge run --check`: everything is tried, and nothing is written or sent."""

import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Timer

from hoiedge.cli.run_plan import Plan
from hoiedge.outputs.messages.outbox import Channel, Undelivered
from hoiedge.outputs.recorder import channels
from hoiedge.pipeline import Pipeline
from hoiedge.results import Status
from hoiedge.sources.runner import WAIT
from hoiedge.sources.source import Source

_AT_ONCE = 8


def check(plan: Plan) -> int:
    """Prints a line for each source and receiver, and returns the exit status."""
    receivers, pipelines = channels(plan.targets), plan.load()
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        found = [*pool.map(lambda s: _try_source(s, pipelines[s.name], plan), plan.sources)]
    for works, line in (found := found + [_try_channel(channel) for channel in receivers]):
        print("ok    " if works else "FAILED", line)
    return int(not all(works for works, _ in found))


def _try_source(source: Source, pipeline: Pipeline, plan: Plan) -> tuple[bool, str]:
    """Its first frame goes through the pipeline, which also tests its zones."""
    wait = plan.options.wait if plan.options.wait < math.inf else WAIT
    reasons = [f"no picture within {wait:g} s"]

    def note(_: str, status: Status) -> None:
        reasons.extend(filter(None, [status.reason]))

    runner = pipeline.turns(source, None, plan.options.folder_rate, on_status=note, wait=math.inf)
    timer = Timer(wait, runner.stop)
    if source.address or source.is_pipe:
        timer.start()
    try:
        with closing(runner.lazily()) as frames:
            for _, result in frames:
                return True, f"{source.name}: {result.size[0]}x{result.size[1]}"
    finally:
        timer.cancel()
    return False, f"{source.name}: {reasons[-1].removeprefix(f'{source.name}: ')}"


def _try_channel(channel: Channel) -> tuple[bool, str]:
    try:
        channel.check()
    except Undelivered as error:
        return False, f"{channel.name}: {error}"
    return True, channel.name
