"""Labels as the JSON lines of `hoiedge run --output`, corrected by the user."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from hoiedge.core.labels import tidy
from hoiedge.formats.datasets.faults import Faults
from hoiedge.formats.datasets.labelled import Clip, Moment
from hoiedge.formats.lines import ResultLine, decode_lines
from hoiedge.formats.names import file_name


def read_lines(path: Path, text: str, videos: Path | None, faults: Faults) -> list[Clip]:
    """Scores, gaze and forecasts are a model's guesses, not labels, and are left out."""
    sources: defaultdict[str | None, dict[float, Moment]] = defaultdict(dict)
    for place, line in decode_lines(ResultLine, path, text, faults.add):
        now = (i for i in line.interactions if i.horizon == 0)
        moment = Moment(
            place,
            line.time,
            tuple(replace(entity, score=1.0, gaze=None) for entity in line.to_entities()),
            frozenset((i.subject, tidy(i.predicate), i.object) for i in now),
            line.size,
            line.frame,
        )
        earlier = sources[line.source].setdefault(line.time, moment)
        if replace(earlier, place=place) != moment:
            faults.add(place, f"the time {line.time} is also that of {earlier.place}")
    if len(sources) > 1 and None in sources:
        for moment in sources.pop(None).values():
            faults.add(moment.place, "the line has no `source`, though others have")
    return [
        _clip(name, [moments[time] for time in sorted(moments)], path, videos)
        for name, moments in sources.items()
    ]


def _clip(name: str | None, moments: list[Moment], path: Path, videos: Path | None) -> Clip:
    source = _locate(name, path.parent, videos) if name else None
    last, folder_rate = moments[-1], None
    if source and source.is_dir() and last.frame and last.time:
        # A folder has no clock: its times are those of the rate that it was run with.
        folder_rate = last.frame / last.time
    else:
        moments = [replace(moment, frame=None) for moment in moments]
    return Clip(name or "", source, tuple(moments), folder_rate)


def _locate(name: str, beside: Path, videos: Path | None) -> Path:
    places = [videos / name, videos / file_name(name)] if videos else [beside / name, Path(name)]
    return next((place for place in places if place.exists()), places[-1 if videos else 0])
