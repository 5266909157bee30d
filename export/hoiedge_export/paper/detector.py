"""Which detector a paper bundle gets."""

import logging
from collections.abc import Sequence

from hoiedge.bundles.bundle import Bundle
from hoiedge.bundles.manifest import DetectorSpec, Graph
from hoiedge.bundles.writer import BundleWriter
from hoiedge.labels import Vocabulary

log = logging.getLogger("hoiedge.export")


def add_detector(
    writer: BundleWriter, source: Bundle | None, classes: Sequence[str]
) -> tuple[DetectorSpec | None, dict[str, Graph], dict[str, str]]:
    """Copy another bundle's detector; returns its spec, its graph by role and its provenance."""
    if source is None or (spec := source.manifest.detector) is None:
        return None, {}, {}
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
    credit = {k: v for k, v in source.manifest.provenance.items() if k.startswith("detector")}
    return spec, {spec.graph: writer.copy(source, spec.graph)}, credit
