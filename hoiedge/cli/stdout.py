"""Standard output that reports its failure as any other output does."""

import io
import os
import sys
from pathlib import Path
from typing import Any

from hoiedge.errors import OutputError


class _Descriptor(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            raise
        except OSError as error:
            # Or else what is still in the buffer would fail again at exit.
            with Path(os.devnull).open("wb") as null:
                os.dup2(null.fileno(), self.fileno())
            raise OutputError(f"cannot write standard output: {error.strerror}") from error


def guard_stdout() -> None:
    """Also, a character that the encoding lacks is escaped, as it is on standard error."""
    if sys.stdout is sys.__stdout__ and sys.stdout is not None:
        sys.stdout.flush()
        buffer = io.BufferedWriter(_Descriptor(sys.stdout.fileno(), "w", closefd=False))
        sys.stdout = io.TextIOWrapper(
            buffer, sys.stdout.encoding, "backslashreplace", line_buffering=True
        )
