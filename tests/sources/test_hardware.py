"""Hardware decoding, with the hardware and without."""

import av
import numpy as np
import pytest
from av.codec.hwaccel import HWAccel

from hoiedge import Source
from hoiedge.sources import recorded
from hoiedge.sources.display import Upright
from hoiedge.sources.hardware import hardware_decoder
from tests.sources.servers import Riding, Watcher, motion_jpeg, pictures, web_server
from tests.support import hoiedge, read_lines, write_video


def test_without_the_hardware_the_command_warns_once_and_goes_on(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    clip, lines = write_video(tmp_path / "a.mp4", pictures(3)), tmp_path / "a.jsonl"
    done = hoiedge("run", clip, clip, "--hardware-decoding", "--output", lines)
    assert done.returncode == 0 and done.stderr.count("decoding in software") == 1
    assert len(read_lines(lines)) == 2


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
@pytest.mark.parametrize(
    ("codec", "settings", "decoded_as"),
    [
        ("libx264", {}, "nv12"),
        ("libx264", {"colorspace": 1, "color_range": 2}, "nv12"),  # BT.709, full range
        ("libx265", {"pix_fmt": "yuv420p10le", "color_trc": 18}, "p010le"),  # HLG
        ("ffv1", {}, "yuv420p"),  # which NVDEC lacks
    ],
)
def test_the_gpu_decodes_the_same_pictures(tmp_path, monkeypatch, codec, settings, decoded_as):
    if not hardware_decoder():
        pytest.skip("needs NVDEC")
    images = [np.roll(image, 9 * k, 1) for k, image in enumerate(pictures(40))]
    clip = write_video(tmp_path / "a.mkv", images, codec=codec, **settings)
    expected = [(frame.time, frame.image) for frame in recorded.read_frames(clip)]
    formats, lazily = set(), Upright.lazily
    monkeypatch.setattr(
        Upright, "lazily", lambda self, frame: formats.add(frame.format.name) or lazily(self, frame)
    )
    found = list(recorded.read_frames(clip, hardware=True))
    assert formats == {decoded_as}
    for frame, (time, image) in zip(found, expected, strict=True):
        assert frame.time == time
        assert np.abs(frame.image.astype(int) - image).mean() < 2
