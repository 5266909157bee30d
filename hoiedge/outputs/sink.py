"""A file that grows by whole pieces, so that it is valid at any moment and after a full disk."""

import sys
from contextlib import suppress
from pathlib import Path

from hoiedge.outputs.paths import STDOUT, has_content, writing


class Sink:
    def __init__(self, path: Path, append: bool = False) -> None:
        self._path = path
        with writing(path):
            self._file = None if path == STDOUT else path.open("ab" if append else "wb", 0)
        self.size = path.stat().st_size if has_content(path) else 0

    def put(self, piece: bytes) -> None:
        with writing(self._path):
            if self._file is None:
                sys.stdout.buffer.write(piece)
                sys.stdout.buffer.flush()
                return
            written = 0
            try:
                while written < len(piece):
                    written += self._file.write(piece[written:])
            except OSError:
                if written:
                    with suppress(OSError):  # a pipe cannot take anything back
                        self._file.truncate(self._file.seek(-written, 1))
                raise
            self.size += written

    def close(self) -> None:
        if self._file:
            with writing(self._path):
                self._file.close()
