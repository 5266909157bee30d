"""What the class numbers of a table of tracks mean, by the `labels.txt` beside it."""

import re
from pathlib import Path

from hoiedge.core.files import read_text
from hoiedge.core.labels import tidy
from hoiedge.errors import InputError
from hoiedge.results import PERSON

_NUMBERED = re.compile(r"""(\d+)[\s:,;=]+["']?(.+?)["']?""")
_ADVICE = "a line for each, such as `0 person`"


def name_classes(
    table: Path, numbers: set[int], annotated: bool, from_model: bool
) -> dict[int, str]:
    """`annotated` says that the table looks like CVAT's, and `from_model` that it is not MOT's."""
    legend = table.with_name("labels.txt")
    names = {-1: PERSON}  # MOTChallenge's mark for a class that is not given
    if not numbers - {-1}:
        return names
    if legend.exists() and legend != table:
        names |= _read_names(legend, numbers, annotated)
    elif numbers == {0} or (numbers <= {-1, 1} and not from_model):
        # A tracker of people alone writes COCO's 0 or MOTChallenge's 1. Beyond that, lists differ.
        names |= dict.fromkeys(numbers, PERSON)
    if unknown := sorted(numbers - names.keys()):
        raise InputError(
            f"{table} has class numbers without names ({', '.join(map(str, unknown))}); "
            f"name them in {legend}, {_ADVICE}"
        )
    return names


def _read_names(legend: Path, numbers: set[int], annotated: bool) -> dict[int, str]:
    lines = [line.strip() for line in read_text(legend).splitlines() if line.strip()]
    numbered = [match for line in lines if (match := _NUMBERED.fullmatch(line))]
    if len(numbered) == len(lines):
        names = {int(match[1]): tidy(match[2]) for match in numbered}
        if len(names) < len(lines):
            raise InputError(f"{legend} names one number twice")
        return names
    if 2 * len(numbered) > len(lines):
        raise InputError(f"{legend} numbers only some of its names; write {_ADVICE}")
    if 0 in numbers:
        return dict(enumerate(map(tidy, lines)))
    if annotated or len(lines) in numbers:
        return dict(enumerate(map(tidy, lines), 1))
    raise InputError(f"the names in {legend} may count from 0 or from 1; number them, {_ADVICE}")
