"""One video or camera, with what is particular to it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from hoiedge.errors import UsageError
from hoiedge.formats.tracks import RecordedTracks, read_tracks
from hoiedge.sources.address import Address, parse_address
from hoiedge.zones import Zone, checked_zones

Tracks = str | Path | RecordedTracks | None


@dataclass(frozen=True)
class Source:
    location: str | Path = field(repr=False)
    """A file, a folder of frames, an RTSP or HTTP address, or a V4L2 device."""
    name: str = ""
    """What results call it. By default its location, without any password."""
    zones: Sequence[Zone] = ()
    tracks: Tracks = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.location, str | Path):
            kind = type(self.location).__name__
            raise UsageError(
                f"a source is a path or an address such as /dev/video0, not of the type {kind}"
            )
        object.__setattr__(self, "name", self.name or self.public_location)
        object.__setattr__(self, "zones", checked_zones(self.zones))
        if isinstance(self.tracks, str | Path):
            tracks = read_tracks(Path(self.tracks), self.public_location, self.name)
            object.__setattr__(self, "tracks", tracks)

    @property
    def public_location(self) -> str:
        """Without any password."""
        return address.name if (address := self.address) else str(self.location)

    @property
    def address(self) -> Address | None:
        """None for a file or a folder."""
        return parse_address(self.location)


Sources = str | Path | Source | Iterable[str | Path | Source]


def as_sources(sources: Sources, tracks: Tracks = None) -> list[Source]:
    """Each with a name of its own: the second `clip.mp4` becomes `clip.mp4 (2)`."""
    if isinstance(sources, str) or not isinstance(sources, Iterable):
        sources = [sources]
    named: dict[str, Source] = {}
    repeats: Counter[str] = Counter()
    listed = [item if isinstance(item, Source) else Source(item) for item in sources]
    locations = {source.public_location for source in listed}
    for source in listed:
        own = source.tracks or tracks
        if isinstance(own, str | Path):
            others = locations - {source.public_location}
            own = read_tracks(Path(own), source.public_location, source.name, others)
        name = source.name
        while name in named:
            repeats[source.name] += 1
            name = f"{source.name} ({repeats[source.name] + 1})"
        named[name] = replace(source, name=name, tracks=own)
    return list(named.values())
