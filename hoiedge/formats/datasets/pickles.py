"""Pickles of plain data and numeric arrays, read without running anything that they name.

Not even NumPy's own constructors are called: given objects for a type, they would take a file's
bytes for pointers. Arrays come back as nested lists, and NumPy's scalars as Python's.
"""

import pickle
import re
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np

from hoiedge.errors import InputError


class _Type:
    def __init__(self, code: str, *_: object) -> None:
        if not re.fullmatch(r"[biufU]\d+", code):
            raise pickle.UnpicklingError(f"it holds an array of the type {code}")
        self._code, self._order = code, "<"

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._order = ">" if state[1] == ">" else "<"

    def read(self, data: bytes, shape: tuple[int, ...], fortran: bool = False) -> Any:
        values = np.frombuffer(data, self._order + self._code)
        if not values.size:  # whatever length the file claims for the other axes
            return []
        return values.reshape(shape, order="F" if fortran else "C").tolist()


class _Array(list[Any]):
    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, kind, fortran, data = state
        self.extend(kind.read(data, shape, fortran))


def _stand_in(module: str, name: str) -> Any:
    return {
        ("numpy", "dtype"): _Type,
        ("numpy", "ndarray"): _Array,
        ("numpy", "_reconstruct"): lambda *_: _Array(),
        ("numpy", "scalar"): lambda kind, data: kind.read(data, ()),
        ("numpy", "_frombuffer"): lambda data, kind, shape, order: kind.read(
            data, shape, order == "F"
        ),
        # How protocol 2 writes bytes.
        ("_codecs", "encode"): lambda text, _: text.encode("latin1"),
        ("__builtin__", "bytes"): lambda: b"",
        ("collections", "OrderedDict"): OrderedDict,
    }.get((module.split(".")[0], name))


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (found := _stand_in(module, name)) is None:
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}")
        return found


def read_pickle(path: Path) -> object:
    try:
        with path.open("rb") as file:
            return _Unpickler(file).load()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise InputError(
            f"{path} is damaged or more than plain data ({error}); download it again"
        ) from error
