"""What finds entities and heads for a paper bundle: graphs taken from another bundle."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

from hoiedge.bundles.bundle import Bundle
from hoiedge.bundles.manifest import DetectorSpec, Graph
from hoiedge.bundles.writer import BundleWriter
from hoiedge.labels import Vocabulary

log = logging.getLogger("hoiedge.export")


@dataclass(frozen=True)
class Finders:
    detector: DetectorSpec | None = None
    person: str | None = None
    """The role of the network that finds heads."""
    graphs: dict[str, Graph] = field(default_factory=dict)
    provenance: dict[str, str] = field(default_factory=dict)


def add_finders(
    writer: BundleWriter, source: Bundle | None, classes: Sequence[str], heads: bool
) -> Finders:
    """Copy the source's detector and, if `heads` are wanted, its person network."""
    if source is None or (spec := source.manifest.detector) is None:
        return Finders()
    vocabulary = Vocabulary(classes)
    reached = {vocabulary.find(label) for label in spec.labels}
    missed = [name for k, name in enumerate(classes) if k not in reached and name[0] != "_"]
    if missed:
        log.info(
            "the %s model's detector finds none of these %d classes; they need your own tracks: %s",
            source.manifest.name,
            len(missed),
            ", ".join(missed),
        )
    person = source.manifest.gaze.person if heads and source.manifest.gaze else None
    graphs = {role: writer.copy(source, role) for role in (spec.graph, person) if role}
    provenance = {k: v for k, v in source.manifest.provenance.items() if k in (*graphs, "terms")}
    return Finders(spec, person, graphs, provenance)
