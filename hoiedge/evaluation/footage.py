"""The pixels behind labelled moments."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace

from hoiedge.core.clocks import ROUNDING
from hoiedge.core.pixels import Frame
from hoiedge.errors import InputError
from hoiedge.formats.datasets.faults import Faults
from hoiedge.formats.datasets.labelled import Clip, Dataset, Moment
from hoiedge.sources.prefetch import prefetched
from hoiedge.sources.recorded import FOLDER_RATE, first_frame, read_frames


def with_footage(dataset: Dataset, faults: Faults) -> Dataset:
    """The clips that pass a quick look: their files are there, and the first frame fits."""
    clips = []
    for clip in dataset.clips:
        lost = {m.place for m in clip.moments if m.picture and not m.picture.is_file()}
        if lost:
            first = next(moment for moment in clip.moments if moment.place in lost)
            others = f" (and {len(lost) - 1} more of this video)" if len(lost) > 1 else ""
            faults.add(first.place, f"{first.picture} is missing{others}; see --videos")
        if not (moments := tuple(m for m in clip.moments if m.place not in lost)):
            continue
        with faults.at(moments[0].place):
            if (path := moments[0].picture or clip.source) is None:
                raise InputError("the line has no `source`; name its video there")
            if not path.exists():
                raise InputError(f"{path} does not exist; name its folder with --videos")
            _check_size(moments[0], first_frame(path))
            clips.append(replace(clip, moments=moments))
    faults.report()
    if not clips:
        raise InputError("none of the labelled videos can be read")
    return replace(dataset, clips=tuple(clips))


def _check_size(moment: Moment, frame: Frame) -> None:
    height, width = frame.image.shape[:2]
    if moment.size and moment.size != (width, height):
        said = "x".join(map(str, moment.size))
        raise InputError(f"the labels are for a frame of {said}, and this one is {width}x{height}")


def _check_fit(moment: Moment, frame: Frame) -> None:
    _check_size(moment, frame)
    height, width = frame.image.shape[:2]
    for entity in moment.entities:
        left, top, right, bottom = entity.box
        if left > width or top > height or right < 0 or bottom < 0:
            raise InputError(f"{entity} lies outside the frame of {width}x{height}")


def frames_of(
    clip: Clip, moments: Sequence[Moment], faults: Faults
) -> Iterator[tuple[Frame, Moment | None]]:
    """The clip's frames up to the last of `moments`, each with the one of them that it shows.

    A moment whose frame is missing or does not fit goes to `faults`.
    """
    for frame, moment in (_decoded if clip.source else _pictures)(clip, moments, faults):
        shown = None
        if moment:
            with faults.at(moment.place):
                _check_fit(moment, frame)
                shown = moment
        yield frame, shown


def _pictures(
    _: Clip, moments: Sequence[Moment], faults: Faults
) -> Iterator[tuple[Frame, Moment | None]]:
    for index, moment in enumerate(moments):
        assert moment.picture
        with faults.at(moment.place):
            yield Frame(index, moment.time, first_frame(moment.picture).image), moment


def _decoded(
    clip: Clip, moments: Sequence[Moment], faults: Faults
) -> Iterator[tuple[Frame, Moment | None]]:
    assert clip.source
    waiting, cause = deque(moments), ""
    decoded = read_frames(clip.source, folder_rate=clip.folder_rate or FOLDER_RATE)
    try:
        with closing(prefetched(decoded)) as frames:
            for frame in frames:
                due = []
                while waiting and _reached(waiting[0], frame):
                    due.append(waiting.popleft())
                yield from ((frame, moment) for moment in due) if due else [(frame, None)]
                if not waiting:
                    return
                cause = f"{clip.source} ends with frame {frame.index} at {frame.time:.2f} s"
    except InputError as error:
        cause = str(error)
    others = f" (nor for {len(waiting) - 1} later labels)" if len(waiting) > 1 else ""
    faults.add(waiting[0].place, f"there is no frame at {waiting[0].time:g} s{others}: {cause}")


def _reached(moment: Moment, frame: Frame) -> bool:
    if moment.frame is not None:
        return frame.index >= moment.frame
    return frame.time >= moment.time - ROUNDING
