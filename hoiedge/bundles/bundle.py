"""Opening a bundle, and choosing each graph's file for a device."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from hoiedge.bundles.manifest import FORMAT, Device, Graph, Manifest, Precision, Stored, Variant
from hoiedge.core.files import cache_folder, sha256
from hoiedge.errors import BundleError

MANIFEST = "manifest.json"

# Small graphs ship in few precisions; a more exact one stands in for the one asked for.
_STAND_INS: dict[Precision, tuple[Precision, ...]] = {
    "int8": ("int8", "fp16", "fp32"),
    "fp16": ("fp16", "fp32"),
    "fp32": ("fp32",),
}


class _Version(msgspec.Struct):
    format: int


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: Path) -> "Bundle":
        path = folder / MANIFEST
        try:
            text = path.read_bytes()
            version = msgspec.json.decode(text, type=_Version).format
            if not 1 <= version <= FORMAT:
                raise BundleError(
                    f"{folder} has bundle format {version} and this hoiedge reads formats up to "
                    f"{FORMAT}; upgrade hoiedge"
                )
            return cls(folder, msgspec.json.decode(text, type=Manifest))
        except OSError as error:
            raise BundleError(
                f"{folder} is not a model bundle ({MANIFEST}: {error.strerror}); "
                "name 'starter' or a folder made by `hoiedge export`"
            ) from error
        except msgspec.DecodeError as error:
            raise BundleError(f"{path} is damaged: {error}; export the bundle again") from error

    @property
    def _remedy(self) -> str:
        if self.folder.parent == cache_folder():
            return "delete that folder, and the next run makes it anew"
        return "copy or export the bundle again"

    def graph(self, role: str) -> Graph:
        if role not in self.manifest.graphs:
            raise BundleError(f"{self.folder / MANIFEST} is damaged: it lists no graph {role!r}")
        return self.manifest.graphs[role]

    def variant(self, role: str, device: Device, precision: Precision | None = None) -> Variant:
        usable = [variant for variant in self.graph(role).variants if device in variant.devices]
        if precision is not None:
            usable = [
                v for wanted in _STAND_INS[precision] for v in usable if v.precision == wanted
            ]
        if not usable:
            raise BundleError(
                f"{self.folder} has no {precision or 'usable'} {role} graph for {device}; "
                "export it again with that precision"
            )
        return usable[0]

    def path(self, stored: Stored) -> Path:
        """The file, checked against its hash."""
        path = self.folder / stored.file
        try:
            intact = sha256(path) == stored.sha256
        except OSError as error:
            raise BundleError(f"cannot read {path}: {error.strerror}; {self._remedy}") from error
        if not intact:
            raise BundleError(f"{path} is damaged (wrong hash); {self._remedy}")
        return path


def intact_beside(path: Path, variant: Variant) -> Path | None:
    """The variant's file in the folder of `path`, unless it is missing or damaged."""
    file = path.with_name(variant.file)
    return file if file.is_file() and sha256(file) == variant.sha256 else None
