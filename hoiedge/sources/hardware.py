"""Decoding on an NVIDIA GPU, where FFmpeg can."""

import logging
from functools import cache

import av
from av.codec.hwaccel import HWAccel

log = logging.getLogger(__name__)


@cache
def hardware_decoder() -> HWAccel | None:
    """None, with a warning, if there is none. A codec that it lacks is decoded in software."""
    if int(av.__version__.split(".")[0]) < 18:
        reason = "PyAV before 18 would lose the frames' colour tags and rotation"
    else:
        decoder = HWAccel("cuda", allow_software_fallback=True)
        try:
            if av.CodecContext.create("h264", "r", decoder).is_hwaccel:
                return decoder
            reason = "this build of FFmpeg has no NVDEC"
        except av.FFmpegError:
            reason = "FFmpeg finds no NVIDIA GPU"
    log.warning("decoding in software: %s", reason)
    return None
