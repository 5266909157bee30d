"""A fitted model, and its file: JSON with a format number and a checksum."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from hoiedge.core.arrays import Floats, Ints
from hoiedge.core.files import atomic
from hoiedge.errors import BundleError
from hoiedge.intent.gaussians import Dynamics, Gaussians
from hoiedge.intent.graphs import TaskGraph
from hoiedge.intent.network import Network
from hoiedge.intent.novelty import Novelty

FORMAT = 1


@dataclass(frozen=True)
class Links:
    """Which classes of object each intention is about: R links, in order of intention.

    An intention about none has one link, to class -1, which is never seen.
    """

    intentions: Ints
    classes: Ints
    unseen: Floats
    """[R]: the object energy where no detection is taken."""
    offsets: Gaussians | None
    """[R + 1] of the object's place less the attention point; the last is of any object's."""


@dataclass(frozen=True)
class IntentModel:
    """Each term is None where the training data had nothing to learn it from."""

    tasks: tuple[str, ...]
    intentions: tuple[str, ...]
    classes: tuple[str, ...]
    period: float
    """Seconds between the training frames."""
    graphs: tuple[TaskGraph, ...]
    pose: Network | None = None
    patch: Network | None = None
    """Its last class is for patches that nobody looks at."""
    links: Links | None = None
    regressor: Network | None = None
    deviations: Gaussians | None = None
    """Per intention, of the direction of attention less the regressor's."""
    dynamics: Dynamics | None = None
    motion: Network | None = None
    history: Network | None = None
    novelty: Novelty | None = None
    """Not a term: it tells when none of the tasks is being done. Early models lack it."""

    @property
    def terms(self) -> tuple[str, ...]:
        parts = {
            "pose": self.pose,
            "patch": self.patch,
            "objects": self.links,
            "direction": self.deviations,
            "relation": self.links and self.links.offsets,
            "dynamics": self.dynamics,
            "transitions": self.graphs,
            "motion": self.motion,
            "history": self.history,
        }
        return tuple(name for name, part in parts.items() if part)

    def save(self, path: Path) -> None:
        body = msgspec.json.encode(self, enc_hook=np.ndarray.tolist)
        stored = _File(FORMAT, hashlib.sha256(body).hexdigest(), msgspec.Raw(body))
        with atomic(path) as draft:
            draft.write_bytes(msgspec.json.encode(stored) + b"\n")

    @classmethod
    def load(cls, path: Path | str) -> "IntentModel":
        advice = "name a file made by `hoiedge intent fit`"
        try:
            stored = msgspec.json.decode(Path(path).read_bytes(), type=_File)
            if stored.intent_format != FORMAT:
                raise BundleError(
                    f"{path} has intent format {stored.intent_format} and this hoiedge reads "
                    f"format {FORMAT}; upgrade hoiedge, or fit the model again"
                )
            if hashlib.sha256(stored.model).hexdigest() != stored.sha256:
                raise BundleError(f"{path} is damaged (wrong hash); copy or fit the model again")
            return msgspec.json.decode(stored.model, type=cls, dec_hook=_array)
        except OSError as error:
            raise BundleError(f"cannot read {path}: {error.strerror}; {advice}") from error
        except msgspec.DecodeError as error:
            raise BundleError(f"{path} is not an intent model ({error}); {advice}") from error


class _File(msgspec.Struct):
    intent_format: int
    sha256: str = ""
    model: msgspec.Raw = msgspec.Raw()


def _array(_: type, values: Any) -> Any:
    return np.array(values)
