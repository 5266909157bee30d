"""Hands one run's frames and events to every receiver."""

import hashlib
import logging
import os
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from hoiedge.core.files import cache_folder
from hoiedge.core.pixels import Pixels
from hoiedge.errors import OutputError, needs_extra
from hoiedge.events import Event, Key
from hoiedge.outputs import kinds
from hoiedge.outputs.evidence import Clips, Snapshots
from hoiedge.outputs.files import EventRows, ResultLines, Videos
from hoiedge.outputs.journal import Journal
from hoiedge.outputs.messages.outbox import Channel, Outbox
from hoiedge.outputs.paths import STDOUT
from hoiedge.outputs.preview.board import Board
from hoiedge.outputs.preview.server import PreviewServer
from hoiedge.outputs.receiver import Receiver, Row
from hoiedge.outputs.rows import new_run
from hoiedge.outputs.run import Run
from hoiedge.outputs.server import Server
from hoiedge.outputs.targets import Targets
from hoiedge.outputs.terminal import Terminal
from hoiedge.results import Result, Status
from hoiedge.sources.source import Source
from hoiedge.stream import Stream

if TYPE_CHECKING:
    from hoiedge.outputs.health import Health

log = logging.getLogger(__name__)

PREVIEW_AT = "127.0.0.1:8642"
_OPEN, _SEEN = "open", "seen"
"""The journal's tables of the events that are going on, and of each source's latest time."""


def channels(targets: Targets) -> list[Channel]:
    """Their addresses are checked, and nothing is connected yet. The libraries load slowly."""
    found: list[Channel] = []
    if targets.mqtt:
        with needs_extra("mqtt", "--mqtt"):
            from hoiedge.outputs.messages.mqtt import Mqtt
        found.append(Mqtt(targets.mqtt))
    if targets.webhook:
        from hoiedge.outputs.messages.webhook import Webhook

        found += map(Webhook, targets.webhook)
    return found


def _digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value)).hexdigest()[:16]


def _journal_path(targets: Targets, sources: Sequence[Source], sent_to: list[str]) -> Path | None:
    """Only a camera's events cannot be worked out again."""
    events = targets.events
    if not any(source.address for source in sources):
        return None
    if events and events != STDOUT and not events.is_symlink():
        is_plain = events.is_file() or not events.exists()
        if is_plain and os.access(events.parent, os.W_OK):
            return events.with_name(f".{events.name}.journal")
    names = [source.name for source in sources]
    return cache_folder() / "journals" / f"{_digest([names, sent_to])}.journal" if sent_to else None


class Recorder(ExitStack):
    """Making one takes the ports and the journal. Leaving it leaves every file whole."""

    def __init__(
        self,
        targets: Targets,
        sources: Sequence[Source],
        threads: int | None = None,
        spatial: Collection[str] = (),
        clock: Callable[[], float] = time.time,
    ) -> None:
        """`spatial` names the sources whose spatial events the terminal is to show."""
        super().__init__()
        self._channels = channels(targets)
        self._receivers: list[Receiver] = []
        self._servers: dict[str, Server] = {}
        self._health: Health | None = None
        self._waiting: defaultdict[str, list[tuple[Event, bool]]] = defaultdict(list)
        """By source: the events of a frame that is yet to come, and whether each starts."""
        self._ids: defaultdict[str, dict[tuple[str, Key], str]] = defaultdict(dict)
        self._begun = False
        path = _journal_path(targets, sources, [channel.name for channel in self._channels])
        self._journal_path = path
        with ExitStack() as stack:
            journal = stack.enter_context(closing(Journal(path)))
            self.run = Run(targets, sources, journal, clock)
            stack.callback(self.run.retention.close)
            self._add_files(threads)
            self._add_servers(stack)
            self.push(stack.pop_all())
        self._receivers.append(Terminal(STDOUT in (targets.output, targets.events), spatial))
        for receiver in self._receivers:
            self.callback(receiver.close)

    def _add_files(self, threads: int | None) -> None:
        run, targets, add = self.run, self.run.targets, self._receivers.append
        if targets.video:  # first, since an encoder that refuses the picture has touched no file
            add(Videos(run, threads))
        if targets.output:
            add(ResultLines(run, targets.output, kinds.RESULTS))
        if targets.snapshots:  # ahead of everything that takes the rows which name them
            add(Snapshots(run, targets.snapshots))
        if targets.clips:
            add(Clips(run, targets.clips))
        if targets.events:
            add(EventRows(run, targets.events, targets.events_kind))

    def _add_servers(self, stack: ExitStack) -> None:
        targets = self.run.targets
        if not (targets.preview or targets.preview_at or targets.health_at):
            return
        from hoiedge.outputs.health import Health

        self._receivers.append(health := Health(self.run))
        self._health = health
        if targets.preview or targets.preview_at:
            self._receivers.append(board := Board([*self.run.sources.values()], targets.footage))
            place, tiles = targets.preview_at or PREVIEW_AT, [*board.tiles.values()]
            preview = PreviewServer(place, tiles, health.answer)
            self._servers["preview at %s"] = stack.enter_context(closing(preview))
        if targets.health_at:
            server = Server(targets.health_at, "--health-at", [health.answer], keyed=False)
            self._servers["health at %shealth"] = stack.enter_context(closing(server))

    def start(self) -> None:
        """Serves, connects, and ends the events that a kill left open."""
        for message, server in self._servers.items():
            server.start()
            log.info(message, server.url)
        for channel in self._channels:
            self._receivers.append(outbox := Outbox(self.run, channel))
            self.callback(outbox.close)
        journal = self.run.journal
        with journal.transaction():
            seen, left = journal.tables[_SEEN], list(journal.tables[_OPEN].values())
            for row in left:
                end = max(row["end"], seen.get(row["source"], row)["end"])
                for receiver in self._receivers:
                    receiver.cut_off(row | {"end": end, "cut_off": True})
            if left:
                log.warning("the last run was cut off; its %d open events are ended", len(left))
            used = {backlog.name for backlog in self.run.backlogs}
            for name, table in journal.tables.items():
                if table and name not in (*used, _OPEN, _SEEN):
                    log.warning("%d messages for %s, now no output, are dropped", len(table), name)
                for key in () if name in used else list(table):
                    journal.put(name, key, None)

    def watch(self, stream: Stream) -> None:
        if self._health:
            self._health.stopwatches[stream.name] = stream.stopwatch

    def started(self, event: Event) -> None:
        self._waiting[event.source].append((event, True))

    def ended(self, event: Event) -> None:
        self._waiting[event.source].append((event, False))

    def frame(self, pixels: Pixels, result: Result) -> None:
        if not self._begun:
            self._begin(result)
        journal, name = self.run.journal, result.source
        for receiver in self._receivers:
            self._call(receiver.frame, pixels, result)
        self._tell_events(name)
        if self._journal_path:
            self.run.retention.grew(self._journal_path, journal.size)
        if (
            result.keyframe
            and journal.is_kept
            and (self._ids[name] or name in journal.tables[_SEEN])
        ):
            with journal.transaction():
                journal.put(
                    _SEEN, name, {"end": round(result.time, 3)} if self._ids[name] else None
                )

    def changed(self, name: str, status: Status) -> None:
        with ExitStack() as stack:
            for receiver in reversed(self._receivers):
                stack.callback(self._call, receiver.changed, name, status)
            self._tell_events(name)
            with self.run.journal.transaction():
                self.run.journal.put(_SEEN, name, None)

    def _begin(self, first: Result) -> None:
        """An address may turn out to be a recording, but one that has yet to answer may be live."""
        run, sources = self.run, list(self.run.sources.values())
        if first.captured is not None or any(s.address for s in sources if s.name != first.source):
            run.name = new_run()
            run.retention.start()
        else:
            run.targets.check(sources, [], live=False)
        self._begun = True

    def _tell_events(self, name: str) -> None:
        """A receiver that raises keeps no other from hearing of an event."""
        events = self._waiting.pop(name, [])
        errors: list[Exception] = []
        for event, starts in events if self._begun else ():
            with self.run.journal.transaction():
                row = self._row(event, starts)
                for receiver in self._receivers:
                    try:
                        self._call(receiver.started if starts else receiver.ended, event, row)
                    except Exception as error:
                        errors.append(error)
                self.run.journal.put(_OPEN, row["id"], row if starts else None)
        if errors:
            raise errors[0]

    def _row(self, event: Event, starts: bool) -> Row:
        row, ids, run = event.to_dict(), self._ids[event.source], self.run.name
        key = event.kind, event.key  # an activity may be called `enter`, or like an intention
        if starts:  # a recording's IDs repeat exactly, as its results do
            ids[key] = f"e{_digest([run, row])}"
        row |= dict.fromkeys(kinds.ROW_COLUMNS)
        row["id"] = ids[key] if starts else ids.pop(key)
        return row | ({"cut_off": None, "run": run} if run else {})

    def _call(self, method: Callable[..., None], *arguments: object) -> None:
        try:
            method(*arguments)
        except OutputError as error:
            if not self.run.name:
                raise
            self.run.outlive(error)
