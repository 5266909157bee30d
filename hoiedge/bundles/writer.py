"""Making a bundle."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
import onnx
from msgspec.structs import replace

from hoiedge.bundles.bundle import MANIFEST, Bundle
from hoiedge.bundles.manifest import (
    DEVICES,
    FORMAT,
    Device,
    Graph,
    Manifest,
    PhraseSpec,
    Precision,
    Stored,
    Variant,
)
from hoiedge.core.files import atomic, sha256
from hoiedge.errors import OutputError


class BundleWriter:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def add(
        self,
        role: str,
        model: onnx.ModelProto | Iterable[bytes],
        precision: Precision = "fp32",
        devices: tuple[Device, ...] = DEVICES,
    ) -> Variant:
        """Store one variant of a graph, or the pieces of its file."""
        only = f".{devices[0]}" if len(devices) == 1 else ""
        path = self.folder / f"{role}.{precision}{only}.onnx"
        with path.open("wb") as file:
            file.writelines(
                [model.SerializeToString()] if isinstance(model, onnx.ModelProto) else model
            )
        return Variant(path.name, sha256(path), precision, devices)

    def copy(self, source: Bundle, role: str) -> Graph:
        """Take a graph, with all its variants, from another bundle."""
        graph = source.graph(role)
        for variant in graph.variants:
            shutil.copyfile(source.path(variant), self.folder / variant.file)
        return graph

    def store(self, name: str, tensors: bytes) -> Stored:
        path = self.folder / f"{name}.safetensors"
        path.write_bytes(tensors)
        return Stored(path.name, sha256(path))

    def copy_phrases(self, source: Bundle, own: bytes | None = None) -> PhraseSpec | None:
        """Take another bundle's bank of phrases, and store the user's `own` beside it."""
        if (spec := source.manifest.phrases) is None:
            return None
        shutil.copyfile(source.path(spec.bank), self.folder / spec.bank.file)
        return replace(spec, own=self.store("own", own) if own else None)

    def finish(self, manifest: Manifest) -> Bundle:
        """Write the manifest. The bundle returned can be run, and so checked, before it appears."""
        text = msgspec.json.format(msgspec.json.encode(replace(manifest, format=FORMAT)), indent=1)
        (self.folder / MANIFEST).write_bytes(text + b"\n")
        return Bundle.open(self.folder)


def check_new(target: Path) -> None:
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise OutputError(f"{target} already exists; name a new or empty folder")
    above = next(folder for folder in target.resolve().parents if folder.exists())
    if not above.is_dir() or not os.access(above, os.W_OK):
        raise OutputError(f"cannot write {target}: {above} is not a folder that can be written to")


@contextmanager
def new_bundle(target: Path) -> Iterator[BundleWriter]:
    """A writer whose bundle appears at `target` only if the block succeeds."""
    check_new(target)
    with atomic(target) as draft:
        draft.mkdir()
        yield BundleWriter(draft)
