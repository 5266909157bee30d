"""The energy of one frame, term by term, for L intentions and P attention points."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from hoiedge.core.arrays import Array, Floats, Ints
from hoiedge.core.labels import Vocabulary
from hoiedge.intent.features import FrameFeatures
from hoiedge.intent.frames import Frame
from hoiedge.intent.model import IntentModel, Links
from hoiedge.intent.network import Network
from hoiedge.intent.novelty import novelty_from_motion, summarise
from hoiedge.intent.scene import DepthScene, SightLines, from_gaze
from hoiedge.intent.skeleton import unit

PatchEncoder = Callable[[Frame, Floats], Floats]
"""The appearance [N, D] of a frame's colour picture around pixels [N, 2]."""


@dataclass(frozen=True, slots=True)
class Candidates:
    """M ways to fill the links with detections, in order of link; each link ends with none."""

    links: Links
    starts: Ints
    """[R]: each link's first candidate."""
    ids: tuple[int | None, ...]
    energies: dict[str, Floats]
    """`objects` [M, 1], and `relation` [M, P] where there is one."""

    def costs(self, terms: Collection[str]) -> Floats:
        chosen = (value for name, value in self.energies.items() if name in terms)
        return sum(chosen, np.zeros((len(self.ids), 1)))

    def best(self, terms: Collection[str]) -> Floats:
        """[L, P]: the mean over each intention's links, each taking its best candidate.

        No term ties the choice to another link or frame, so this loses the search nothing.
        """
        counts = np.bincount(self.links.intentions)
        least = np.minimum.reduceat(self.costs(terms), self.starts)
        return np.asarray(np.add.reduceat(least, counts.cumsum() - counts) / counts[:, None])

    def chosen(self, terms: Collection[str], intention: int, point: int) -> tuple[int, ...]:
        costs = self.costs(terms)
        column = costs[:, min(point, costs.shape[1] - 1)]
        edges = np.append(self.starts, len(column))
        own = np.flatnonzero(self.links.intentions == intention)
        ids = (self.ids[edges[k] + column[edges[k] : edges[k + 1]].argmin()] for k in own)
        return tuple(found for found in ids if found is not None)


@dataclass(frozen=True, slots=True)
class Evidence:
    energies: dict[str, Floats]
    """[L, P] or [L, 1] for those of pose, patch, direction and motion that the frame allows."""
    unlike: Array
    """[tasks]: whether the person's recent past is unlike each task's training recordings."""
    candidates: Candidates | None = None
    sights: SightLines | None = None
    history: Floats | None = None
    """[tasks]. It sums up the past by itself, so it is not added over frames."""
    facing: tuple[float, float, float] | None = None

    @property
    def terms(self) -> set[str]:
        present = {"transitions", *self.energies}
        present.update(self.candidates.energies if self.candidates else ())
        present.update(["dynamics"] if self.sights else ())
        return present if self.history is None else present | {"history"}

    def total(self, terms: Collection[str], intentions: int) -> Floats:
        """[L, P]: the sum of the named terms."""
        total = np.zeros((intentions, len(self.sights.directions) if self.sights else 1))
        for name, energies in self.energies.items():
            if name in terms:
                total += energies
        return total + self.candidates.best(terms) if self.candidates else total


class Energy:
    """Computes the energies of frames. It holds no person's state."""

    def __init__(self, model: IntentModel, describe: PatchEncoder | None = None) -> None:
        self._model = model
        self._describe = describe
        self._classes = Vocabulary(model.classes)
        self._novelty = model.novelty or novelty_from_motion(
            model.motion, len(model.tasks), len(model.classes)
        )

    def weigh(self, frame: Frame, features: FrameFeatures) -> Evidence:
        model = self._model
        energies = {}
        for name, network, vector in (
            ("pose", model.pose, features.pose),
            ("motion", model.motion, features.motion.vector(self._classes)),
        ):
            if network and network.sees(vector):
                energies[name] = network.energies(vector)[:, None]
        sights = from_gaze(frame, features)
        # In plain video, a skeleton has no place in the scene from which a ray could start.
        placed = frame.camera is not None or frame.size is None
        if sights is None and placed and model.regressor and model.deviations:
            guess = regress(model.regressor, features.pointers, features.axes)
            if np.isfinite(guess).all() and np.isfinite(features.eye).all():
                sights = DepthScene(frame).propose(features.eye, guess)
                energies["direction"] = model.deviations.energies(sights.directions - guess)
        if sights and model.patch and self._describe and frame.color:
            seen = np.flatnonzero(np.isfinite(sights.pixels[:, 0]))
            if len(seen):
                # A ray that meets nothing has no patch, and so is equally like every class.
                classes = len(model.intentions) + 1
                patch = np.full((len(sights.pixels), classes), math.log(classes))
                patch[seen] = model.patch.energies(self._describe(frame, sights.pixels[seen]))
                energies["patch"] = patch.T[:-1]
        past = features.history.vector(self._classes)
        history = (
            model.history.energies(past) if model.history and model.history.sees(past) else None
        )
        unlike = self._novelty.unlike(summarise(frame, features, self._classes))
        candidates = self.candidates(frame, sights)
        return Evidence(energies, unlike, candidates, sights, history, frame.facing)

    def candidates(self, frame: Frame, sights: SightLines | None) -> Candidates | None:
        links = self._model.links
        if links is None or frame.objects is None:
            return None
        found = (self._classes.find(entity.label) for entity in frame.objects)
        classes = np.array([-2 if row is None else row for row in found], int)
        fits = np.column_stack([links.classes[:, None] == classes, np.ones(len(links.classes))])
        link, column = np.nonzero(fits)
        real = column < len(classes)
        scores = np.array([*(entity.score for entity in frame.objects), 1]).clip(1e-6)
        doubt = np.where(real, -np.log(scores[column]), links.unseen[link])
        energies: dict[str, Floats] = {"objects": doubt[:, None]}
        if sights and links.offsets:
            offsets = sights.places[column[real], None] - sights.points
            relation = np.full((len(link), len(sights.points)), np.nan)
            relation[real] = links.offsets.energies(offsets, link[real])
            if np.isfinite(sights.points).any():
                # What cannot be measured costs as much as an unrelated object does on average.
                energies["relation"] = np.nan_to_num(relation, nan=links.offsets.floors[-1] + 1.5)
        ids = [*(entity.id for entity in frame.objects), None]
        starts = np.flatnonzero(np.diff(link, prepend=-1))
        return Candidates(links, starts, tuple(ids[k] for k in column.tolist()), energies)


def regress(regressor: Network, pointers: Floats, axes: Floats) -> Floats:
    """Directions [..., 3] in the camera's axes, from pointers [..., 33] in the body's."""
    return unit(np.einsum("...ij,...j->...i", axes, regressor(pointers)))
