"""Which `source` of a file stands for a video, which may have been moved since."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import PureWindowsPath


def file_name(source: str) -> str:
    """The last part of a path, whichever system it was written on."""
    return PureWindowsPath(source).name


class SourceNames:
    def __init__(self, written: Iterable[str], videos: Iterable[str]) -> None:
        """`written` are the names in the file, and `videos` all those that will be looked up."""
        self._written: defaultdict[str, set[str]] = defaultdict(set)
        for name in written:
            self._written[file_name(name)].add(name)
        self._namesakes = Counter(map(file_name, set(videos)))

    def find(self, video: str) -> str | None:
        """The same name; or else the same file name, if that tells it apart on both sides."""
        alike = self._written[file_name(video)]
        if video in alike:
            return video
        return min(alike) if len(alike) == self._namesakes[file_name(video)] == 1 else None
