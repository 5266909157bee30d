"""What several commands read in the same way."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hoiedge.errors import UsageError
from hoiedge.phrases.example_files import Examples, by_phrase

Labels = Annotated[
    list[Path],
    Argument(
        help="Files or folders: JSON lines, alone or with a table of events that labels them; "
        "VidHOI, VidOR or Action Genome."
    ),
]
Activity = Annotated[
    list[str] | None,
    Option(help='"climbing a ladder", or "sealing a box=examples/" with examples; repeatable.'),
]
Object = Annotated[
    list[str] | None, Option(help='A thing that people handle, such as "frying pan"; repeatable.')
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace output files, whatever they hold.")]
ADDRESS_OPTIONS = ("mqtt", "webhook")
"""The options of `run` whose values are addresses."""


def _items(text: str) -> list[str]:
    return text.lower().replace(",", " ").split()


def parse_horizons(text: str | None) -> list[float] | None:
    if text is None:
        return None
    try:
        seconds = sorted({float(item) for item in _items(text)})
    except ValueError:
        seconds = []
    if not seconds or not all(0 <= value < float("inf") for value in seconds):
        raise UsageError(f"--horizons takes seconds such as 0,1,3, not {text!r}")
    return [int(value) if value.is_integer() else value for value in seconds]


def parse_size(text: str | None) -> tuple[int, int] | None:
    if not text:
        return None
    if not (match := re.fullmatch(r"(\d+)(?:[x,](\d+))?", "".join(text.lower().split()))):
        raise UsageError(f"--detector-size takes a width and a height like 640x384, not {text!r}")
    return int(match[1]), int(match[2] or match[1])


def choices(option: str, text: str | None, allowed: Sequence[str]) -> list[str]:
    """The names in a list with commas; none if the option was not given."""
    if text is None:
        return []
    if not (names := _items(text)) or set(names) - set(allowed):
        raise UsageError(f"{option} takes some of {','.join(allowed)}, not {text!r}")
    return names


def parse_names(text: str | None) -> list[str]:
    """Names may hold spaces, so only commas part them."""
    return [name.strip() for name in (text or "").split(",") if name.strip()]


def parse_activities(texts: Sequence[str] | None) -> dict[str, Examples | None]:
    """Each is a phrase, perhaps with `=` and the path of its examples."""
    pairs = []
    for text in texts or ():
        phrase, sign, path = (part.strip() for part in text.partition("="))
        if sign and not path:
            raise UsageError(f"--activity {text!r} has no path of examples after its =")
        pairs.append((phrase, path))
    return by_phrase(pairs)
