"""Hardware decoding, as far as a machine without the hardware can show."""

import av
import numpy as np
import pytest
from av.codec.hwaccel import HWAccel

from hoiedge import Source
from hoiedge.sources import recorded
from hoiedge.sources.hardware import hardware_decoder
from tests.sources.servers import Riding, Watcher, motion_jpeg, pictures, web_server
from tests.support import write_video


def test_without_the_hardware_it_warns_once_and_decodes_in_software(tmp_path, caplog):
    hardware_decoder.cache_clear()
    clip = write_video(tmp_path / "a.mp4", pictures(6))
    for _ in range(2):
        assert len(list(recorded.read_frames(clip, hardware=True))) == 6
    assert caplog.text.count("decoding in software") == (hardware_decoder() is None)


def test_files_and_cameras_hand_the_decoder_to_ffmpeg(pipeline, tmp_path, monkeypatch):
    """No codec can use this kind of device, so FFmpeg goes on in software."""
    decoder, given, real = HWAccel("drm"), [], av.open
    clip = write_video(tmp_path / "a.mp4", pictures(6))
    monkeypatch.setattr(recorded, "hardware_decoder", lambda: decoder)
    monkeypatch.setattr(av, "open", lambda *a, **k: given.append(k.get("hwaccel")) or real(*a, **k))
    assert len(list(pipeline.frames(Source(clip, hardware_decoding=True), Riding()))) == 6
    with (
        web_server(motion_jpeg) as url,
        Watcher(pipeline, Source(url, hardware_decoding=True), Riding()) as watcher,
    ):
        watcher.next()
    assert given[:2] == [decoder] * 2


@pytest.mark.gpu
def test_the_gpu_decodes_the_same_pictures(tmp_path):
    if not hardware_decoder():
        pytest.skip("needs NVDEC")
    clip = write_video(tmp_path / "a.mp4", pictures(6))
    both = (recorded.read_frames(clip, hardware=hardware) for hardware in (True, False))
    for ours, plain in zip(*both, strict=True):
        assert ours.time == plain.time
        assert np.abs(ours.image.astype(int) - plain.image).mean() < 2
