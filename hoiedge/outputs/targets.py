"""Where a run's outputs go. The fields are the options of `hoiedge run`."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hoiedge.errors import UsageError
from hoiedge.outputs import kinds
from hoiedge.outputs.paths import check_folder, check_outputs
from hoiedge.sources.source import Source

_MAX_NAME = 40
"""Characters of a source's name in a file's. Even at four bytes each they leave room."""


@dataclass(frozen=True)
class Targets:
    output: Path | None = None
    events: Path | None = None
    video: Path | None = None
    snapshots: Path | None = None
    clips: Path | None = None
    footage: bool = True
    overwrite: bool = False
    """Whether to replace the files, whatever they hold."""
    keep_days: float | None = None
    keep_gb: float | None = None
    mqtt: str | None = field(default=None, repr=False)
    webhook: Sequence[str] | None = field(default=None, repr=False)
    preview: bool = False
    preview_at: str | None = None
    health_at: str | None = None

    @property
    def events_kind(self) -> kinds.Kind:
        return kinds.EVENT_TABLE if _suffix(self.events) == ".csv" else kinds.EVENT_LINES

    def videos(self, sources: Sequence[Source]) -> dict[str, Path]:
        """By source. With several, `out.mp4` becomes `out-door.mp4`, `out-till.mp4`, ..."""
        if self.video is None or len(sources) == 1:
            return {source.name: self.video for source in sources if self.video}
        videos, taken = {}, set()
        for source in sources:
            part = plain = _plain_name(source)
            number = 1
            while part.casefold() in taken:
                number += 1
                part = f"{plain}-{number}"
            taken.add(part.casefold())
            videos[source.name] = self.video.with_stem(f"{self.video.stem}-{part}")
        return videos

    def check(self, sources: Sequence[Source], inputs: Sequence[Path], live: bool) -> None:
        if self.video and _suffix(self.video) != ".mp4":
            raise UsageError(
                f"--video writes MP4, so its name must end in .mp4, unlike {self.video}"
            )
        if _suffix(self.output) == ".csv":
            raise UsageError("--output writes JSON lines; for a CSV file use --events")
        for option, limit in (("--keep-days", self.keep_days), ("--keep-gb", self.keep_gb)):
            if limit is not None and not 0 < limit < math.inf:
                raise UsageError(f"{option} must be a number above 0, not {limit:g}")
        outputs = [
            (self.output, kinds.RESULTS),
            (self.events, self.events_kind),
            *((path, kinds.VIDEO) for path in self.videos(sources).values()),
        ]
        check_outputs(
            [(path, kind) for path, kind in outputs if path], inputs, self.overwrite, live
        )
        for folder in filter(None, (self.snapshots, self.clips)):
            check_folder(folder, inputs)
        for path in (self.output, self.events):
            if _suffix(path) == ".mp4" and not self.overwrite:
                raise UsageError(f"{path} is named like a video, but would get text; use --video")


def _suffix(path: Path | None) -> str:
    return path.suffix.lower() if path else ""


def _plain_name(source: Source) -> str:
    """Letters, digits and dashes, so that it can lead to no other folder."""
    name = source.name
    if name.startswith(source.public_location):  # it was not given one
        name = name.rpartition("://")[2] if source.address else Path(source.public_location).stem
    return re.sub(r"\W+", "-", name)[:_MAX_NAME].strip("-") or "source"
