"""The settings of a training run, and the two that are ready made."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from hoiedge.errors import UsageError
from hoiedge_export.paper.config import PUBLISHED_BACKBONE, VIDHOI, Classifier, Config
from hoiedge_export.training.loop import Schedule

_LIMITS = {
    "width": (64, 4096),
    "short_side": (32, 1280),
    "window": (1, 64),
    "epochs": (1, 100_000),
    "batch": (1, 4096),
    "windows": (1, math.inf),
    "learning_rate": (1e-8, 1),
    "seed": (0, 2**63),
    "keyframe_rate": (0.01, 60),
}


@dataclass(frozen=True)
class Recipe:
    backbone: str
    """An ImageNet ResNet: its name on the model hub, or its file."""
    short_side: int
    """Of a frame, as the backbone sees it."""
    width: int
    """Of a pair's token. The other widths keep their published proportions to it."""
    keyframe_rate: float
    learning_rate: float
    exponential: bool
    """Whether the learning rate falls as in the paper."""
    horizons: tuple[float, ...] = (0,)
    window: int = 6
    epochs: int = 25
    batch: int = 16
    """Windows in a step."""
    windows: int | None = None
    """How many an epoch draws from each video; None is all of them."""
    seed: int = 0
    flip: bool = True
    gaze: bool = True
    gamma: float = 0.5
    beta: float = 0.9999

    def __post_init__(self) -> None:
        for name, (least, most) in _LIMITS.items():
            if (value := getattr(self, name)) is not None and not least <= value <= most:
                option = name.replace("_", "-")
                raise UsageError(f"--{option} must be from {least:g} to {most:g}, not {value}")
        if self.width % VIDHOI.attention_heads:
            raise UsageError(f"--width must be a multiple of {VIDHOI.attention_heads}")

    @property
    def schedule(self) -> Schedule:
        # The paper warms up for 3 of its 25 epochs.
        return Schedule(self.epochs, self.learning_rate, 0.01, 3 / 25, self.seed, self.exponential)

    def shape(self, visual_width: int) -> Config:
        """The widths, with VidHOI's vocabularies until others are given."""

        def scaled(published: int) -> int:
            return published * self.width // VIDHOI.width // 8 * 8

        entity, mask = scaled(VIDHOI.entity_width), scaled(VIDHOI.mask_width)
        return replace(
            VIDHOI,
            window=self.window,
            visual_width=visual_width,
            entity_width=entity,
            union_width=mask,
            mask_width=mask,
            word_width=self.width - 2 * entity - 2 * mask,
            gaze_width=entity,
            hidden_width=4 * entity,
        )


SIZES = {
    "edge": Recipe("timm/resnet18.a1_in1k", 320, 256, 2, 1e-3, exponential=False),
    "paper": Recipe(PUBLISHED_BACKBONE, 640, VIDHOI.width, 1, 1e-4, exponential=True),
}


def steady_rate(labelled: float, most: float) -> float:
    """A keyframe rate up to `most`, at which labels of the rate `labelled` come evenly spaced."""
    step = math.ceil(labelled / most)
    return most if step > 4 else labelled / step


def with_vocabularies(
    shape: Config, classes: Sequence[str], predicates: Sequence[str], exclusive: Sequence[str]
) -> Config:
    """The predicates come in the order of the logits."""
    groups = (
        Classifier("attention_head", tuple(exclusive), exclusive=True),
        Classifier("action_head", tuple(name for name in predicates if name not in exclusive)),
    )
    return replace(
        shape,
        classes=tuple(classes),
        predicates=tuple(name for group in groups for name in group.predicates),
        classifiers=tuple(group for group in groups if group.predicates),
    )
