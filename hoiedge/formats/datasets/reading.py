"""From the files and folders that the user names to one data set."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hoiedge.core.files import read_text
from hoiedge.core.labels import tidy
from hoiedge.errors import InputError, UsageError
from hoiedge.formats.datasets.action_genome import ATTENTION, PEOPLE, read_action_genome
from hoiedge.formats.datasets.events import EventRow, labelled_by, read_events
from hoiedge.formats.datasets.faults import Faults
from hoiedge.formats.datasets.labelled import Clip, Dataset
from hoiedge.formats.datasets.lines import read_lines
from hoiedge.formats.datasets.vidhoi import read_vidhoi
from hoiedge.formats.datasets.vidor import read_vidor
from hoiedge.formats.lines import is_json


@dataclass(frozen=True)
class Reader:
    videos: Path | None = None
    """The folder of the videos or pictures, where they are not beside the labels."""
    rate: float = 1
    """Moments a second to take from VidOR, which labels every frame."""
    predicates: str = ""
    """Keep only these, listed with commas; all, if none is named."""
    skip_bad: bool = False

    def read(self, paths: Sequence[Path], split: str = "test") -> Dataset:
        """`split` is for Action Genome, whose files hold both "train" and "test".

        Tables of events among the files replace the interactions of all the others.
        """
        faults, clips, genome = Faults(self.skip_bad), list[Clip](), False
        events: list[EventRow] | None = None
        for path in paths:
            if folder := _genome_folder(path):
                clips += read_action_genome(folder, self.videos, split, faults)
                genome = True
                continue
            for file in _files(path):
                text = read_text(file)
                if is_json(file, text):
                    clips += self._read_json(file, text, faults)
                else:
                    events = (events or []) + read_events(file, text, faults)
        clips = _distinct([clip for clip in clips if clip.moments], faults)
        if clips and events is not None:
            clips = labelled_by(events, clips, faults)
        faults.report()
        dataset = Dataset(tuple(clips), timed=not genome)
        named = ", ".join(map(str, paths)) + (f" (the {split} split)" if genome else "")
        if not clips:
            advice = "; beside a table of events, name the JSON lines that have its boxes"
            raise InputError(f"{named} has no labelled frame{advice if events else ''}")
        if not dataset.predicates():
            raise InputError(f"{named} has no interaction on any frame")
        if wanted := set(map(tidy, self.predicates.split(","))) - {""}:
            dataset = _only(dataset, wanted, named)
        has_attention = genome and set(ATTENTION) <= set(dataset.predicates())
        return replace(dataset, exclusive=ATTENTION if has_attention else ())

    def _read_json(self, path: Path, text: str, faults: Faults) -> list[Clip]:
        if path.suffix.lower() != ".jsonl":
            if text.lstrip().startswith("["):
                return read_vidhoi(path, text, self.videos, faults)
            if '"trajectories"' in text:
                return read_vidor(path, text, self.videos, self.rate, faults)
        return read_lines(path, text, self.videos, faults)


def _genome_folder(path: Path) -> Path | None:
    folders = [path.parent] if path.suffix == ".pkl" else [path, path / "annotations"]
    return next((folder for folder in folders if (folder / PEOPLE).is_file()), None)


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if (path / "obj_categories.json").exists():
        raise UsageError(f"{path} may hold several of VidHOI's splits; name the file of one")
    for pattern in ("*.jsonl", "*.json"):
        if files := sorted(file for file in path.rglob(pattern) if file.name[0] != "."):
            return files
    raise InputError(f"the folder {path} holds no .jsonl or .json labels")


def identity(clip: Clip) -> object:
    """Equal for two clips of the same footage."""
    picture = clip.moments[0].picture
    path = picture.parent if picture else clip.source
    return path.resolve() if path else clip.moments[0].place


def _distinct(clips: list[Clip], faults: Faults) -> list[Clip]:
    kept: dict[object, Clip] = {}
    for clip in clips:
        if (first := kept.setdefault(identity(clip), clip)) is not clip:
            faults.add(clip.moments[0].place, f"{first.moments[0].place} labels the same video")
    return list(kept.values())


def _only(dataset: Dataset, wanted: set[str], named: str) -> Dataset:
    if unknown := wanted - set(dataset.predicates()):
        raise UsageError(f"{named} has no {min(unknown)!r}, only {', '.join(dataset.predicates())}")

    def thinned(clip: Clip) -> Clip:
        moments = (
            replace(m, triplets=frozenset(t for t in m.triplets if t[1] in wanted))
            for m in clip.moments
        )
        return replace(clip, moments=tuple(moments))

    return replace(dataset, clips=tuple(map(thinned, dataset.clips)))
