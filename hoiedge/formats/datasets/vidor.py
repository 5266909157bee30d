"""VidOR's annotations: a JSON file per video, with every frame's boxes and spans of relations."""

from pathlib import Path
from typing import Annotated

import msgspec

from hoiedge.core.checks import checked_entities
from hoiedge.core.clocks import Cadence
from hoiedge.core.labels import tidy
from hoiedge.errors import InputError
from hoiedge.formats.datasets.faults import Faults
from hoiedge.formats.datasets.labelled import Clip, Moment
from hoiedge.results import PERSON, Box, Entity

Rate = Annotated[float, msgspec.Meta(gt=0)]


class Corners(msgspec.Struct, gc=False):
    xmin: float
    ymin: float
    xmax: float
    ymax: float

    def box(self) -> Box:
        return self.xmin, self.ymin, self.xmax, self.ymax


class _Track(msgspec.Struct):
    tid: int
    category: str


class _Sighting(msgspec.Struct, gc=False):
    tid: int
    bbox: Corners


class _Relation(msgspec.Struct):
    subject_tid: int
    object_tid: int
    predicate: str
    begin_fid: int
    end_fid: int
    """The first frame after it."""


class _Video(msgspec.Struct):
    video_path: str
    fps: Rate
    width: int
    height: int
    tracks: list[_Track] = msgspec.field(name="subject/objects")
    trajectories: list[list[_Sighting]]
    relation_instances: list[_Relation]


def read_vidor(
    path: Path, text: str, videos: Path | None, rate: float, faults: Faults
) -> list[Clip]:
    """`rate` moments a second. Relations whose subject is no person are not interactions."""
    with faults.at(str(path)):
        video = msgspec.json.decode(text, type=_Video)
        names = {track.tid: tidy(track.category) for track in video.tracks}
        for number, relation in enumerate(video.relation_instances, 1):
            if unknown := {relation.subject_tid, relation.object_tid} - names.keys():
                faults.add(f"{path}, relation {number}", f"unknown ID {min(unknown)}")
            elif not 0 <= relation.begin_fid < relation.end_fid <= len(video.trajectories):
                span = f"frames {relation.begin_fid} to {relation.end_fid}"
                faults.add(f"{path}, relation {number}", f"the video has no {span}")
        cadence, moments = Cadence(rate), []
        for frame in range(len(video.trajectories)):
            if cadence.due(frame / video.fps):
                with faults.at(place := f"{path}, frame {frame}"):
                    moments.append(_moment(place, video, names, frame))
        return [Clip(video.video_path, (videos or path.parent) / video.video_path, tuple(moments))]
    return []


def _moment(place: str, video: _Video, names: dict[int, str], frame: int) -> Moment:
    seen = video.trajectories[frame]
    if unknown := {sighting.tid for sighting in seen} - names.keys():
        raise InputError(f"unknown ID {min(unknown)}")
    entities = checked_entities(Entity(s.tid, names[s.tid], s.bbox.box()) for s in seen)
    labels = {entity.id: entity.label for entity in entities}
    triplets = frozenset(
        (r.subject_tid, tidy(r.predicate), r.object_tid)
        for r in video.relation_instances
        if r.begin_fid <= frame < r.end_fid and labels.get(r.subject_tid) == PERSON
        if r.object_tid in labels and r.object_tid != r.subject_tid
    )
    return Moment(place, frame / video.fps, entities, triplets, (video.width, video.height), frame)
