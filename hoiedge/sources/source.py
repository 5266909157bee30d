"""One video or camera, with what is particular to it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from hoiedge.core.files import as_text
from hoiedge.errors import UsageError
from hoiedge.formats.tracks import RecordedTracks, TracksFile
from hoiedge.settings import Settings
from hoiedge.sources.address import Address, parse_address
from hoiedge.sources.tls import read_certificates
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
    certificate: str | Path | None = None
    """A PEM file to trust in place of the system's roots: the camera's own, or its signer's."""
    hardware_decoding: bool = False
    """Whether to decode on an NVIDIA GPU, where FFmpeg can."""

    def __post_init__(self) -> None:
        if not isinstance(self.location, str | Path):
            kind = type(self.location).__name__
            raise UsageError(
                f"a source is a path or an address such as /dev/video0, not of the type {kind}"
            )
        object.__setattr__(self, "name", as_text(self.name) or self.public_location)
        object.__setattr__(self, "zones", checked_zones(self.zones))
        if self.certificate:
            read_certificates(Path(self.certificate))

    def check_tracks(self, settings: Settings) -> None:
        """Whether having its own tracks, or none, fits the settings."""
        if isinstance(self.tracks, RecordedTracks):
            self.tracks.check_use(settings.add_tracks)
        if self.tracks:
            settings.check_tracked()
        else:
            settings.check_untracked()

    @property
    def public_location(self) -> str:
        """Without any password."""
        return address.name if (address := self.address) else as_text(str(self.location))

    @property
    def is_pipe(self) -> bool:
        """Whether it is a FIFO or the like, which can be read only once."""
        path = Path(self.location)
        return not self.address and path.exists() and not (path.is_file() or path.is_dir())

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
    for source, own in zip(listed, _tracks_of(listed, tracks), strict=True):
        name = source.name
        while name in named:
            repeats[source.name] += 1
            name = f"{source.name} ({repeats[source.name] + 1})"
        named[name] = replace(source, name=name, tracks=own)
    return list(named.values())


def _tracks_of(sources: Sequence[Source], shared: Tracks) -> list[RecordedTracks | None]:
    """Each source's own tracks, or else its part of `shared`. No file is read twice."""
    read = cache(TracksFile)

    def split(tracks: Tracks, among: Sequence[Source]) -> Sequence[RecordedTracks | None]:
        if isinstance(tracks, str | Path):
            return read(Path(tracks)).split([(one.public_location, one.name) for one in among])
        return [tracks] * len(among)

    parts = iter(split(shared, [source for source in sources if not source.tracks]))
    return [split(one.tracks, [one])[0] if one.tracks else next(parts) for one in sources]
