"""The user's settings, checked against the model and completed from it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from numbers import Integral

from msgspec.structs import replace

from hoiedge.bundles.manifest import DetectorSpec, Device, Manifest, Resize
from hoiedge.core.labels import Vocabulary, spellings, tidy
from hoiedge.errors import UsageError
from hoiedge.results import PERSON, SPATIAL_PREDICATES

_DETECTOR_RATES: dict[Device, float] = {"cpu": 2, "cuda": 10, "tensorrt": 10}
_SIDES = range(32, 2049)


@dataclass(frozen=True)
class Settings:
    classes: frozenset[str] | None
    """In every spelling. None keeps every class, even those of the user's own tracks."""
    predicates: frozenset[str]
    horizons: frozenset[float]
    threshold: float
    detector_rate: float
    keyframe_rate: float
    zones_only: bool = False
    """Whether to leave out interactions between two who are in no zone."""
    skip_when_static: bool = False
    """Whether every other detection may be skipped in a calm scene, and all in a still one."""
    incremental: bool = False
    """Whether frames may go unseen while nobody is there, and backbones run on changes alone."""
    tiled: bool = False
    """The latter of those two. A GPU does better on whole pictures of one size."""
    zone_events: bool = False
    intent_events: bool = False
    add_tracks: bool = False
    """Whether the user's tracks join the detector's, and do not replace them."""
    event_threshold: float = 0
    seeks_objects: bool = False
    """Whether the user asked for objects by name, beyond any that the bundle stores."""
    unknown_class: str = ""
    """The message for a class that was asked for, and that only the user's tracks can have."""

    def check_tracked(self) -> None:
        """For a source with tracks of its own."""
        if self.seeks_objects and not self.add_tracks:
            raise UsageError(
                "objects by name need the detector, which your tracks replace; "
                "keep it with --add-tracks (add_tracks in Python and C++)"
            )

    def check_untracked(self) -> None:
        """For a source without tracks of its own."""
        if self.unknown_class:
            raise UsageError(f"without your own tracks, {self.unknown_class}")

    @classmethod
    def resolve(
        cls,
        manifest: Manifest,
        device: Device,
        *,
        classes: Iterable[str] | None = None,
        predicates: Iterable[str] | None = None,
        horizons: Iterable[float] | None = None,
        threshold: float | None = None,
        detector_rate: float | None = None,
        keyframe_rate: float | None = None,
        zones_only: bool = False,
        incremental: bool = True,
        exclude: Iterable[str] | None = None,
        zone_events: bool = False,
        intent_events: bool = False,
        add_tracks: bool = False,
        objects: Sequence[str] = (),
    ) -> "Settings":
        """`objects` are the labels of the things that the user named."""
        if add_tracks and not manifest.detector:
            raise UsageError(f"{manifest.name} has no detector to add your tracks to")
        relations = manifest.relations
        detected = manifest.detector.labels if manifest.detector else ()
        known_classes = [*detected, *relations.classes, *objects]
        known_predicates = [*relations.predicates, *SPATIAL_PREDICATES]
        known_horizons = frozenset(relations.horizons)
        chosen_horizons = known_horizons if horizons is None else frozenset(horizons)
        if not chosen_horizons or chosen_horizons - known_horizons:
            listed = ", ".join(f"{h:g}" for h in sorted(known_horizons))
            raise UsageError(f"choose horizons among those of {manifest.name}: {listed}")
        if threshold is not None and not 0 <= threshold <= 1:
            raise UsageError(f"the threshold must be between 0 and 1, not {threshold}")
        keyframe_rate = rate("keyframe", keyframe_rate, manifest.keyframe_rate)
        unknown: list[str] = []
        if classes is not None:
            chosen, unknown = _choose("class", classes, known_classes)
            names = chosen | {PERSON, *objects}
            # To the paper's model, a detector's apple is one of its `fruits`.
            own = Vocabulary(relations.classes)
            rows = {own.find(name) for name in names if name not in detected} - {None}
            names |= {label for label in detected if own.find(label) in rows}
            classes = frozenset().union(*map(spellings, names))
        asked = known_predicates if predicates is None else predicates
        (wanted, faults), (unwanted, more) = (
            _choose("predicate", listed, known_predicates) for listed in (asked, exclude or ())
        )
        if faults or more:
            raise UsageError([*faults, *more][0])
        if not wanted:
            raise UsageError("the list of predicates is empty; name some, or leave it out for all")
        if not (chosen_predicates := wanted - unwanted):
            raise UsageError("every predicate is excluded")
        return cls(
            classes,
            chosen_predicates,
            chosen_horizons,
            relations.threshold if threshold is None else threshold,
            detector_rate_on(device, detector_rate, keyframe_rate),
            keyframe_rate,
            zones_only,
            skip_when_static=incremental and detector_rate is None,
            incremental=incremental,
            tiled=incremental and device == "cpu",
            zone_events=zone_events,
            intent_events=intent_events,
            add_tracks=add_tracks,
            event_threshold=relations.event_threshold if threshold is None else 0,
            unknown_class=unknown[0] if unknown else "",
        )


def rate(name: str, value: float | None, default: float) -> float:
    if value is not None and not 0 < value < math.inf:
        raise UsageError(f"the {name} rate must be a number above 0 per second, not {value}")
    return value or default


def detector_rate_on(device: Device, chosen: float | None, keyframe_rate: float) -> float:
    return rate("detector", chosen, max(_DETECTOR_RATES[device], keyframe_rate))


def sized(spec: DetectorSpec | None, size: Sequence[int] | None) -> DetectorSpec | None:
    """The detector with the width and height that the user chose for its input."""
    if size is None:
        return spec
    sides = list(size) if isinstance(size, Iterable) else []
    if len(sides) != 2 or not all(isinstance(s, Integral) and s in _SIDES for s in sides):
        raise UsageError(
            f"the detector's size is a width and a height from {_SIDES[0]} to {_SIDES[-1]} pixels, "
            f"not {size!r}"
        )
    if spec is None:
        raise UsageError("this model has no detector; leave out the detector's size")
    if spec.resize.mode != "fit":
        width, height = spec.resize.size
        raise UsageError(
            f"this model's detector takes only {width}x{height}; export it with --detector-size"
        )
    return replace(spec, resize=Resize("fit", (int(max(sides)), int(min(sides)))))


def _choose(
    kind: str, names: Iterable[str], known: Sequence[str]
) -> tuple[frozenset[str], list[str]]:
    """Each name in the model's own spelling, and a message for each that the model lacks.

    One string may list several, with commas.
    """
    vocabulary = Vocabulary(list(dict.fromkeys(known)))
    chosen, faults = set(), []
    for name in filter(str.strip, names.split(",")) if isinstance(names, str) else names:
        if (row := vocabulary.find(name)) is None:
            close = get_close_matches(tidy(name), vocabulary.names) or sorted(vocabulary.names)
            faults.append(f"the model has no {kind} {name!r}; it has {', '.join(close)}")
        chosen.add(name if row is None else vocabulary.names[row])
    return frozenset(chosen), faults
