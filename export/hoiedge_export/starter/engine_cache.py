"""Engines that remember their answers on disk, so that a frozen network sees each input once."""

import sqlite3
from collections.abc import Mapping
from hashlib import blake2b
from pathlib import Path

import numpy as np
from safetensors.numpy import load, save

from hoiedge.backends.backend import Backend
from hoiedge.bundles.manifest import Graph
from hoiedge.core.engine import Engine, Tensor

_DEAR_BYTES = 10 << 20


class CachedEngine:
    """`path` must be this graph's own: the key is made of the inputs alone."""

    def __init__(self, engine: Engine, path: Path) -> None:
        self.inputs, self.outputs = engine.inputs, engine.outputs
        self._engine = engine
        path.parent.mkdir(parents=True, exist_ok=True)
        self._store = sqlite3.connect(path, timeout=60, isolation_level=None)
        self._store.execute("PRAGMA journal_mode = WAL")
        self._store.execute("PRAGMA synchronous = OFF")
        self._store.execute("CREATE TABLE IF NOT EXISTS runs (key BLOB PRIMARY KEY, outputs BLOB)")

    def run(self, offered: Mapping[str, Tensor]) -> dict[str, Tensor]:
        digest = blake2b(digest_size=16)
        for name in self.inputs:
            digest.update(repr(offered[name].shape).encode())
            digest.update(np.ascontiguousarray(offered[name]).data)
        key = digest.digest()
        if row := self._store.execute("SELECT outputs FROM runs WHERE key = ?", [key]).fetchone():
            return {name: values.copy() for name, values in load(row[0]).items()}
        outputs = self._engine.run(offered)
        self._store.execute("INSERT OR IGNORE INTO runs VALUES (?, ?)", [key, save(outputs)])
        return outputs


class CachingBackend:
    """Caches the dear graphs of a bundle, each under its hash."""

    def __init__(self, backend: Backend, folder: Path) -> None:
        self.device, self.description = backend.device, backend.description
        self._backend, self._folder = backend, folder

    def load(self, path: Path, graph: Graph) -> Engine:
        engine = self._backend.load(path, graph)
        if path.stat().st_size < _DEAR_BYTES:
            return engine
        digest = next(variant.sha256 for variant in graph.variants if variant.file == path.name)
        return CachedEngine(engine, self._folder / f"{path.stem}-{digest[:16]}.sqlite")
