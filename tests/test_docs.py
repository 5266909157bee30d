"""The manual's links, anchors, paths and imports lead somewhere."""

import ast
import re
from pathlib import Path
from pkgutil import resolve_name
from textwrap import dedent

import pytest

import hoiedge
from tests.support import ROOT

MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
CODE_BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.M | re.S)


def anchors(page: Path) -> set[str]:
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.+)", CODE_BLOCK.sub("", page.read_text("utf-8")), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page: Path) -> list[str]:
    broken = []
    for link in re.findall(r"\]\((?!https?:)(\S+?)\)", page.read_text("utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    return broken


def missing_paths(text: str) -> list[str]:
    """Source files, from the root or from the package, and the benchmarks' modules."""
    paths = re.findall(r"`([\w./]+\.(?:py|sh|yml))`", text)
    paths += re.findall(r"\bexamples/[\w./]*\w", text)
    paths += [f"benchmarks/{name}" for name in re.findall(r"[` ]benchmarks\.(\w+)", text)]
    return [
        path
        for path in paths
        if path != "export.py"  # YOLOv5's
        and not any(
            (folder / f"{path}{suffix}").exists()
            for folder in (ROOT, ROOT / "hoiedge")
            for suffix in ("", ".py")
        )
    ]


def missing_names(text: str) -> list[str]:
    names = re.findall(r"(?<![\w/])hoiedge(?:\.\w+)+", text)
    for language, code in CODE_BLOCK.findall(text):
        if language == "python":
            for node in ast.walk(ast.parse(dedent(code))):
                if isinstance(node, ast.ImportFrom):
                    names += [f"{node.module}.{alias.name}" for alias in node.names]
    missing = []
    for name in names:
        try:
            resolve_name(name)
        except (ImportError, AttributeError):
            missing.append(name)
    return [name for name in missing if name not in ("hoiedge.hpp", "hoiedge.service")]


@pytest.mark.parametrize("page", [*MANUAL, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_and_anchors_exist(page):
    assert broken_links(page) == []


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_paths_and_imports_exist(page):
    text = page.read_text("utf-8")
    assert missing_paths(text) + missing_names(text) == []


def test_every_exported_name_is_documented():
    text = "".join(page.read_text("utf-8") for page in MANUAL)
    assert [name for name in hoiedge.__all__ if not re.search(rf"[`.]{name}\b", text)] == []


def test_the_checks_find_what_is_broken(tmp_path):
    text = (
        "# The `C++` part\n[a](#the-c-part) [b](#comment) [c](gone.md)\n"
        "`stream.py`, `gone.py`, python -m benchmarks.gone, hoiedge.Zone, hoiedge.Gone\n"
        "```python\n# comment\nfrom hoiedge.zones import Zone, gone\n```\n"
    )
    (page := tmp_path / "page.md").write_text(text)
    assert broken_links(page) == ["#comment", "gone.md"]
    assert missing_paths(text) == ["gone.py", "benchmarks/gone"]
    assert missing_names(text) == ["hoiedge.Gone", "hoiedge.zones.gone"]
