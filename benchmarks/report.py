"""Figures printed beside their targets; a miss sets the exit status."""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

DATA = Path(os.environ.get("HOIEDGE_DATA", Path(__file__).parents[2] / "shared" / "data"))


class Report:
    def __init__(self):
        self.misses = 0

    def note(self, name, value, verdict=""):
        print(f"{name:<64}{value:>9.3f}  {verdict}".rstrip(), flush=True)

    def _judge(self, name, value, met, target):
        self.misses += not met
        self.note(name, value, f"{'meets' if met else 'MISSES'} {target}")

    def at_least(self, name, value, target):
        self._judge(name, value, value >= target, f">= {target:g}")

    def at_most(self, name, value, target):
        self._judge(name, value, value <= target, f"<= {target:g}")

    def finish(self):
        sys.exit(1 if self.misses else 0)


def run_parts(*functions):
    """Those named on the command line, or all. Each gets the report and an empty folder."""
    parts = {part.__name__: part for part in functions}
    if unknown := set(sys.argv[1:]) - set(parts):
        sys.exit(f"no part {unknown.pop()}; choose from {', '.join(parts)}")
    report = Report()
    for name in sys.argv[1:] or parts:
        with TemporaryDirectory() as folder:
            parts[name](report, Path(folder))
    report.finish()
