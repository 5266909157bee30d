"""A run's working folder: its settings, a checkpoint per horizon, and its curves."""

import logging
from dataclasses import asdict
from pathlib import Path
from time import monotonic

import msgspec

from hoiedge.core.files import atomic, read_text
from hoiedge.errors import InputError, UsageError
from hoiedge.evaluation.report import horizon_name
from hoiedge.outputs.charts import write_plot
from hoiedge_export.paper.config import Config
from hoiedge_export.paper.transformer import Transformer
from hoiedge_export.training.loop import History, read_checkpoint
from hoiedge_export.training.recipe import Recipe

log = logging.getLogger("hoiedge.train")

FORMAT = 3
FOOTAGE, GAZE = "footage or boxes", "gaze model"
_FEATURES = "footage, boxes or gaze"
"""Formats 1 and 2 have this one digest, of the cached features' names, in place of those two."""


class RunSettings(msgspec.Struct, frozen=True):
    """All that a run's weights depend on."""

    format: int
    recipe: Recipe
    config: Config
    digests: dict[str, str]
    """Of the backbone, labels, footage, gaze model and the weights that it started from."""
    starter: bool = False
    """Whether its gaze model is the default one, which an upgrade may replace."""

    def differences(self, other: "RunSettings") -> list[str]:
        mine, theirs = (
            {**asdict(r.recipe), **r.digests, "vocabulary": (r.config.classes, r.config.predicates)}
            for r in (self, other)
        )
        return [name.replace("_", " ") for name in mine if mine[name] != theirs.get(name)]


class Run:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._path = folder / "run.json"
        self._histories: dict[float, History] = {}
        self._drawn = monotonic()

    @classmethod
    def beside(cls, bundle: Path) -> "Run":
        bundle = bundle if bundle.name not in ("", "..") else bundle.resolve()
        return cls(bundle.with_name(f"{bundle.name}.training"))

    def exists(self) -> bool:
        return self._path.exists()

    def settings(self) -> RunSettings:
        try:
            settings = msgspec.json.decode(read_text(self._path), type=RunSettings)
        except msgspec.DecodeError as error:
            raise InputError(f"{self._path} is damaged or of another format: {error}") from error
        if not 1 <= settings.format <= FORMAT:
            raise InputError(f"{self._path} has format {settings.format}; upgrade hoiedge")
        return settings

    def begun(self) -> RunSettings | None:
        """The settings of the checkpoints that are there, if any are."""
        return self.settings() if self.exists() and any(self.folder.glob("*.pt")) else None

    def begin(self, settings: RunSettings, features: str) -> None:
        """Checkpoints that are there already must be those of the same run.

        `features` is the digest of the cached features' names.
        """
        if begun := self.begun():
            digests = settings.digests | {_FEATURES: features}
            self._check(begun, msgspec.structs.replace(settings, digests=digests))
        self._write(self._path, settings)

    def _check(self, begun: RunSettings, today: RunSettings) -> None:
        changed = begun.differences(today)
        if changed == [GAZE] and begun.starter and today.starter:
            log.warning(
                "%s was begun with an earlier starter, and goes on with today's gaze", self.folder
            )
        elif changed == [_FEATURES] and today.digests[GAZE]:
            log.warning(
                "%s was begun by an earlier release, with other gaze or other footage; "
                "it goes on with today's gaze and footage",
                self.folder,
            )
        elif changed:
            raise UsageError(
                f"{self.folder} holds a run that differs in: {', '.join(changed)}; "
                "delete that folder, or name another --output"
            )

    def checkpoint(self, horizon: float) -> Path:
        return self.folder / f"horizon_{horizon:g}.pt"

    def model(self, horizon: float) -> Transformer:
        if not (path := self.checkpoint(horizon)).exists():
            raise InputError(f"{path} is missing; finish that run first")
        model = Transformer(self.settings().config)
        model.load_state_dict(read_checkpoint(path)["model"])
        return model.eval()

    def draw(self, horizon: float, history: History, last: bool = False) -> None:
        self._histories[horizon] = history
        rows = [
            {"horizon": horizon, "epoch": epoch, **figures}
            for horizon, history in self._histories.items()
            for epoch, figures in enumerate(history, 1)
        ]
        self._write(self.folder / "curves.json", {"format": 1, "epochs": rows})
        if not last and monotonic() < self._drawn + 10:  # a chart can take longer than an epoch
            return
        self._drawn = monotonic()
        panels = {
            name if name == "loss" else f"validation {name}": {
                horizon_name(h): [(k, one[name]) for k, one in enumerate(own, 1) if name in one]
                for h, own in self._histories.items()
            }
            for name in dict.fromkeys(name for own in self._histories.values() for name in own[-1])
        }
        write_plot(self.folder / "curves.svg", panels, "epoch")

    def _write(self, path: Path, value: object) -> None:
        with atomic(path) as draft:
            draft.write_bytes(msgspec.json.format(msgspec.json.encode(value), indent=1) + b"\n")
