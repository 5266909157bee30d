"""The TOML file of `hoiedge run --config`. Its keys and types are those of the command's options.

Values may hold passwords, so no message quotes one.
"""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args, get_origin
from urllib.parse import quote

import msgspec

from hoiedge.cli.options import ADDRESS_OPTIONS
from hoiedge.core.files import read_text
from hoiedge.errors import UsageError
from hoiedge.outputs.paths import STDOUT
from hoiedge.sources.address import resembles_address

Options = dict[str, Any]

_VARIABLE = re.compile(r"\$\$\{|\$\{([^}]*)\}?")
_WORDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    Path: "a path",
}


def read_config(
    path: Path, types: Mapping[str, Any], per_source: Collection[str]
) -> tuple[Options, list[Options]]:
    """The options of the whole run, and those of each `[[source]]` with its `address`."""
    text = read_text(path)
    try:
        top = msgspec.toml.decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        hint = "; write paths with backslashes in 'single quotes'" if "\\" in text else ""
        raise UsageError(f"{path} is not valid TOML: {error}{hint}") from None
    tables = top.pop("source", [])
    tables = [tables] if isinstance(tables, dict) else tables
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise UsageError(f'{path}: write each source as [[source]], then address = "..."')
    own = {"address": str} | {name: types[name] for name in per_source}
    sources = []
    for number, table in enumerate(tables, 1):
        sources.append(_Table(path, text, number, own, types).read(table))
        if not sources[-1].get("address"):
            raise UsageError(f"{path}: [[source]] {number} has no address")
    return _Table(path, text, 0, types, own).read(top), sources


@dataclass(frozen=True)
class _Table:
    path: Path
    text: str
    number: int
    """Of the source; 0 for the top of the file."""
    types: Mapping[str, Any]
    elsewhere: Collection[str]

    def read(self, table: Options) -> Options:
        options = {}
        for key, value in table.items():
            try:
                if (name := key.replace("-", "_")) not in self.types:
                    raise UsageError(self._advice(name))
                if name in options:
                    raise UsageError("is given twice")
                options[name] = self._value(name, value)
            except UsageError as error:
                shown = "a key" if resembles_address(key) else key
                raise UsageError(f"{self._place(key)}: {shown} {error}") from None
        return options

    def _place(self, key: str) -> str:
        headers = re.finditer(r"^[ \t]*\[+\s*source\s*\]", self.text, re.M)
        starts = [0, *(header.start() for header in headers)]
        typed = re.compile(rf"^[ \t]*(\[+(source\.)?)?[\"']?{re.escape(key)}(?![\w-])", re.M)
        found = self.number < len(starts) and typed.search(self.text, starts[self.number])
        line = [f"line {self.text.count(chr(10), 0, found.start()) + 1}"] if found else []
        return ", ".join(
            [str(self.path), *line, *[f"[[source]] {self.number}"] * bool(self.number)]
        )

    def _advice(self, name: str) -> str:
        if name in self.elsewhere:
            return f"belongs {'above the first' if self.number else 'under a'} [[source]]"
        known = [*self.types, *self.elsewhere, "source"]
        if name.lower() in ("url", "path", "location", "file", "camera"):
            name = "address"
        if close := get_close_matches(name.lower(), known, 1):
            return f"is not a key; did you mean {close[0]}?"
        return f"is not a key; the keys are {', '.join(sorted(self.types))}"

    def _value(self, name: str, value: Any) -> Any:
        kind = next(iter(get_args(self.types[name])), self.types[name])  # without its `| None`
        repeats = get_origin(kind) is list
        kind = get_args(kind)[0] if repeats else kind
        items = value if isinstance(value, list) and (repeats or kind is str) else [value]
        items = [self._item(name, kind, item) for item in items]
        if self.number and name in ("address", "name", "zones", "certificate") and len(items) != 1:
            raise UsageError("takes one value for a source")
        return items if repeats else ",".join(items) if kind is str else items[0]

    def _item(self, name: str, kind: type, item: Any) -> Any:
        if isinstance(item, str):
            item = _expanded(item)
            if resembles_address(item):
                if name not in (*ADDRESS_OPTIONS, "address"):
                    raise UsageError("got an address in place of its value")
                return item
        elif kind is str and type(item) in (int, float):
            item = str(item)
        try:
            item = msgspec.convert(item, str if kind is Path else kind, strict=False)
        except msgspec.ValidationError:
            raise UsageError(f"must be {_WORDS[kind]}") from None
        if kind is Path:
            return self._beside(item)
        if name == "activity" and (parts := item.partition("="))[2].strip():
            return f"{parts[0]}={self._beside(parts[2].strip())}"
        is_path = name in ("address", "certificate") or (name == "model" and item != "starter")
        return str(self._beside(item)) if is_path and item else item

    def _beside(self, text: str) -> Path:
        if not text or "\0" in text:
            raise UsageError("must be a path")
        path = Path(os.path.expanduser(text))  # noqa: PTH111, as an unknown user is no error here
        return path if path == STDOUT else self.path.parent / path


def _expanded(text: str) -> str:
    """With each `${NAME}` taken from the environment. `$${` stands for `${` itself."""

    def value(found: re.Match[str]) -> str:
        if (name := found[1]) is None:
            return "${"
        if not re.fullmatch(r"\$\{[A-Za-z_]\w*\}", found[0]):
            raise UsageError("has a ${ that is not of the form ${NAME}; write $${ for the text")
        if name not in os.environ:
            raise UsageError(f"needs the environment variable {name}, which is not set")
        before, after = text[: found.start()], text[found.end() :]
        is_credential = re.search(r"://[^/@]*\Z", before) and re.match(r"[^/]*@", after)
        raw = os.environ[name]
        return quote(os.fsencode(raw), safe=":") if is_credential else raw

    return _VARIABLE.sub(value, text)
