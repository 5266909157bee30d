"""Things that the user named, found where people handle them and followed from there."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from hoiedge.core.arrays import Array, Floats
from hoiedge.core.boxes import areas, boxes_of, centres
from hoiedge.core.clocks import Stopwatch
from hoiedge.core.stage import Observation, Traits, Work
from hoiedge.phrases.bank import Bank, Contest, logit_rows, probability
from hoiedge.phrases.regions import HAND, hands_of, regions_at_hands, touched
from hoiedge.relations.encoder import Allowance, Encoder
from hoiedge.results import PERSON, Entity

MOST_REGIONS = 4
_RATE = 0.5
"""Runs of the encoder per detection that the settings ask for."""
_PAUSE = 2.0
"""Seconds from one look at a person's hands to the next."""
_LIFE = 5.0
"""Seconds for which a thing is reported after the last look that found it."""
_FOUND, _LOST = 0.5, 0.25


class ObjectModel:
    def __init__(self, bank: Bank, objects: Mapping[str, Floats], encoder: Encoder) -> None:
        self.labels, self.encoder, self.held = tuple(objects), encoder, float(bank.held)
        self._bank = bank
        things, having = np.stack(list(objects.values()), 1)
        counted = things @ bank.things.T < bank.synonym
        self.people = Contest(logit_rows(bank, having), logit_rows(bank, bank.having), counted)
        own, rivals = (logit_rows(bank, texts, people=False) for texts in (things, bank.things))
        self.regions = Contest(own, rivals, counted)

    def worth_a_look(self, of_person: Floats) -> Array:
        return np.asarray(of_person > self._bank.object_gates[0])

    def scores(self, of_person: Floats, of_regions: Floats) -> Floats:
        """Probabilities [regions, labels], from the margins [labels] and [regions, labels]."""
        by_person, by_region, offset = self._bank.object_weights
        found = probability(by_person * of_person + by_region * of_regions + offset)
        shown = of_regions > self._bank.object_gates[1]
        return np.asarray(found * self.worth_a_look(of_person) * shown)


@dataclass
class _Thing:
    entity: Entity
    track: int
    """The ID under which the tracker follows it; 0 if it only moves with the hand."""
    found: float
    gripped: bool
    """Whether a crop around a hand showed it."""
    hand: int = 0
    offset: Floats = field(default_factory=lambda: np.zeros(4, np.float32))
    """Its box less the place of that hand, in head heights."""


class NamedObjects:
    """The person's own embedding says whether to look, and crops at their hands say where."""

    def __init__(self, model: ObjectModel, detector_rate: float, stopwatch: Stopwatch) -> None:
        self._model = model
        self._allowance = Allowance(_RATE * detector_rate, MOST_REGIONS)
        self._stopwatch = stopwatch
        self._things: dict[tuple[int, int], _Thing] = {}
        """By their holder's ID and the row of their label."""
        self._looks: dict[int, float] = {}

    def step(self, seen: Observation) -> Work[Observation]:
        if seen.new_id is None:  # the caller's tracks stand in for the detector, and for this
            return seen
        people = {e.id: e for e in seen.entities if e.label == PERSON}
        self._things = {
            (holder, row): thing
            for (holder, row), thing in self._things.items()
            if holder in people and seen.time - thing.found < _LIFE
        }
        for (holder, _), thing in self._things.items():
            _follow(thing, people[holder], seen)
        if seen.keyframe:
            yield from self._search(seen, people)
        things = [thing for thing in self._things.values() if areas(np.array(thing.entity.box))]
        hidden = {thing.track for thing in things if thing.track}
        entities = {e.id: e for e in seen.entities if e.id not in hidden}
        entities |= {thing.entity.id: thing.entity for thing in things}
        traits = {}
        for (holder, _), thing in self._things.items():
            score, own = thing.entity.score, boxes_of([thing.entity])
            held = thing.gripped and touched(own, people[holder], seen)[0]
            grip = (holder, score * self._model.held) if held else None
            traits[thing.entity.id] = Traits(certainty=score, grip=grip)
        return replace(seen, entities=tuple(entities.values()), traits={**seen.traits, **traits})

    def _search(self, seen: Observation, people: Mapping[int, Entity]) -> Work[None]:
        model, waiting = self._model, []
        self._looks = {id: time for id, time in self._looks.items() if id in people}
        for id, person in people.items():
            if (embedding := seen.traits_of(id).embedding) is not None:
                margins = model.people.margins(embedding[None])[0]
                worth = model.worth_a_look(margins)
                self._things = {k: t for k, t in self._things.items() if k[0] != id or worth[k[1]]}
                last = self._looks.get(id, -math.inf)
                if worth.any() and seen.time - last >= _PAUSE:
                    waiting.append((last, -margins.max(), person, margins))
        adopted: set[int] = set()
        for *_, person, margins in sorted(waiting, key=lambda item: item[:2]):
            yield from self._look(seen, person, margins, adopted)

    def _look(
        self, seen: Observation, person: Entity, margins: Floats, adopted: set[int]
    ) -> Work[None]:
        """`adopted` gathers the IDs of this keyframe's candidates that have been taken."""
        model = self._model
        known = [thing for (holder, _), thing in self._things.items() if holder == person.id]
        taken = {*adopted, *(thing.track for thing in self._things.values())} - {0}
        regions = [
            replace(thing.entity, id=thing.track, label=HAND) for thing in known if thing.track
        ]
        regions += [region for region in regions_at_hands(person, seen) if region.id not in taken]
        wanted = min(len(regions), MOST_REGIONS)
        if not (regions := regions[: self._allowance.take(seen.time, wanted)]):
            return
        self._looks[person.id], embeddings = seen.time, []
        for region in regions:
            with self._stopwatch.lap("encoder"):
                embeddings.append((yield from model.encoder.embed(seen.image, region)))
        of_regions = model.regions.margins(np.array(embeddings))
        scores = model.scores(margins, of_regions)
        at_grips = scores[[region.id == 0 for region in regions]].max(0, initial=0)
        # A reported object loses its class only to a name that beats all others together.
        reported = {entity.id for entity in seen.entities} - taken - seen.given
        scores[np.array([[r.id in reported] for r in regions]) & (of_regions < 0)] = 0
        for row in np.argsort(-scores.max(0), kind="stable").tolist():
            best, before = int(scores[:, row].argmax()), self._things.pop((person.id, row), None)
            if (score := float(scores[best, row])) >= (_LOST if before else _FOUND):
                assert seen.adopt and seen.new_id
                region = regions[best]
                track = region.id if region.label == HAND else seen.adopt(region)
                adopted.add(region.id)
                id = before.entity.id if before else seen.new_id()
                entity = Entity(id, model.labels[row], region.box, score)
                thing = _Thing(entity, track, seen.time, bool(at_grips[row]))
                self._things[person.id, row] = _attached(thing, person, seen)
                scores[best] = 0  # one region is one thing


def _attached(thing: _Thing, person: Entity, seen: Observation) -> _Thing:
    box, (hands, unit) = np.array(thing.entity.box), hands_of(person, seen)
    nearest = int(np.linalg.norm(hands - centres(box), axis=1).argmin())
    thing.hand, thing.offset = nearest, (box - np.tile(hands[nearest], 2)) / unit
    return thing


def _follow(thing: _Thing, person: Entity, seen: Observation) -> None:
    """With its track while the detector has a trace of it, and otherwise with the hand."""
    traces = (e for e in (*seen.entities, *seen.candidates) if e.id == thing.track > 0)
    if trace := next(traces, None):
        if seen.keyframe and seen.adopt:
            seen.adopt(trace)
        thing.entity = replace(thing.entity, box=trace.box)
        _attached(thing, person, seen)
    else:
        hands, unit = hands_of(person, seen)
        box = np.tile(hands[min(thing.hand, len(hands) - 1)], 2) + thing.offset * unit
        thing.entity = replace(thing.entity, box=tuple(box.clip(0, seen.size * 2).tolist()))
