"""Files and folders that appear whole or not at all, and the cache that holds them."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from platformdirs import user_cache_path

from hoiedge.errors import InputError, OutputError


def cache_folder() -> Path:
    return Path(os.environ.get("HOIEDGE_CACHE") or user_cache_path("hoiedge"))


@contextmanager
def cache_lock(path: Path) -> Iterator[None]:
    """For making something in the cache, one process at a time."""
    from filelock import FileLock  # slow to import

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path):
            yield
    except OSError as error:
        raise OutputError(
            f"cannot write to the cache {path.parent}: {error.strerror}; "
            "set HOIEDGE_CACHE to another folder"
        ) from error


def sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def as_text(name: str) -> str:
    r"""Spells out the bytes of a file's name that are not UTF-8, as `\xe9`, so it can be saved."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def read_text(path: Path) -> str:
    """The contents of a text file that the user named."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """A path at which to make a file or folder; it becomes `target` if the block succeeds.

    A folder replaces only an empty folder, so nothing that was there is lost.
    """
    target = target.resolve()
    draft = target.with_name(f".{target.name}.{uuid4().hex[:8]}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        draft.replace(target)
    except OSError as error:
        raise OutputError(f"cannot write {target}: {error.strerror or error}") from error
    finally:
        if draft.is_dir():
            shutil.rmtree(draft, ignore_errors=True)
        elif draft.exists():
            draft.unlink()
