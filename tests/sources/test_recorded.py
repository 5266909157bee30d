import os
import threading
from contextlib import suppress
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from hoiedge import InputError
from hoiedge.sources.prefetch import prefetched
from hoiedge.sources.recorded import first_frame, read_frames
from tests.support import data, texture, write_video


def pictures(count):
    rng = np.random.default_rng(0)
    return [texture(rng, 96, 128) for _ in range(count)]


@pytest.mark.parametrize(
    ("name", "size", "last_time"),
    [
        ("av1.mkv", (640, 360), 4.96),
        ("fragmented_wrong_duration.mp4", (1080, 720), 0.97),
        ("greyscale_hevc_DERIVED.mp4", (640, 480), 2.97),
        ("hevc_10bit.mp4", (200, 200), 0.97),
        ("mp4_named_mpg.mpg", (640, 480), 9.32),
        ("no_duration.webm", (1280, 720), 4.87),
        ("odd_161x121_vp9.webm", (161, 121), 0.97),
        ("rotate_0.mov", (568, 320), 0.07),
        ("rotate_90.mov", (320, 568), 0.07),
        ("rotate_180.mov", (568, 320), 0.07),
        ("start_1.47s_hevc.ts", (854, 480), 0.97),
        ("vfr_yuv444.mp4", (128, 128), 14.93),
        ("xvid_party.avi", (640, 480), 1.03),
    ],
)
def test_real_formats_have_their_displayed_size_and_times_from_zero(name, size, last_time):
    frames = [(f.time, f.image.shape) for f in read_frames(data(f"formats/{name}"))]
    times = [time for time, _ in frames]
    assert {shape for _, shape in frames} == {(size[1], size[0], 3)}
    assert times[0] == 0 and (np.diff(times) > 0).all()
    assert times[-1] == pytest.approx(last_time, abs=0.04)


@pytest.mark.parametrize("name", ["rotate_90.mov", "rotate_180.mov"])
def test_rotated_video_matches_opencv(name):
    path = data(f"formats/{name}")
    _, expected = cv2.VideoCapture(str(path)).read()
    assert cv2.absdiff(first_frame(path).image, expected).mean() < 4


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_matches_pillow(tmp_path, orientation):
    exif, path = Image.Exif(), tmp_path / "photo 100%d: a.JPG"
    exif[0x0112] = orientation
    Image.fromarray(pictures(1)[0]).save(path, exif=exif, quality=98, subsampling=0)
    expected = np.array(ImageOps.exif_transpose(Image.open(path)))[..., ::-1]
    (frame,) = read_frames(path)
    assert frame.time == 0 and np.abs(frame.image.astype(int) - expected).mean() < 3


def test_wide_pixels_become_square(tmp_path):
    path = write_video(tmp_path / "a.mp4", pictures(2), sample_aspect_ratio=Fraction(3, 2))
    assert first_frame(path).image.shape == (96, 192, 3)


def test_a_folder_is_read_in_natural_order(tmp_path):
    for number in (10, 9, 100):
        cv2.imwrite(str(tmp_path / f"Frame{number}.PNG"), np.full((8, 8, 3), number, np.uint8))
    (tmp_path / "notes.txt").write_text("not a frame")
    (tmp_path / "._Frame9.PNG").write_text("left by macOS")
    frames = read_frames(tmp_path, folder_rate=4)
    assert [(f.time, f.image[0, 0, 0]) for f in frames] == [(0, 9), (0.25, 10), (0.5, 100)]


def test_joined_recordings_keep_rising_in_time(tmp_path):
    part = write_video(tmp_path / "part.ts", pictures(30)).read_bytes()
    (tmp_path / "both.ts").write_bytes(part * 2)
    times = [frame.time for frame in read_frames(tmp_path / "both.ts")]
    assert times == pytest.approx(np.arange(60) / 10)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.mp4", None, "does not exist"),
        ("a.mp4", b"", "is empty"),
        ("a.mp4", b"not a video" * 99, "not a readable video"),
        ("a.jpg", b"not a photo" * 99, "not a readable video|no frame"),
        ("a.txt", b"some notes\n" * 999, "no video|not a readable video"),
    ],
)
def test_what_is_not_video_is_named(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        first_frame(tmp_path / name)


def test_sound_alone_is_not_video(tmp_path):
    with av.open(tmp_path / "a.wav", "w") as container:
        sound = av.AudioFrame.from_ndarray(np.zeros((1, 800), np.int16), "s16", "mono")
        sound.rate = 8000
        container.mux(container.add_stream("pcm_s16le", 8000).encode(sound))
    with pytest.raises(InputError, match="holds no video"):
        first_frame(tmp_path / "a.wav")


def test_an_oversized_picture_is_refused(tmp_path):
    Image.new("1", (12000, 12000)).save(tmp_path / "a.png")
    with pytest.raises(InputError, match="the limit is"):
        first_frame(tmp_path / "a.png")


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi"])
def test_a_cut_file_gives_its_frames_and_then_an_error(tmp_path, suffix):
    options = {"movflags": "faststart"} if suffix == "mp4" else None
    path = write_video(tmp_path / f"a.{suffix}", pictures(60), options=options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    frames = []
    with pytest.raises(InputError, match="breaks after"):
        frames.extend(prefetched(read_frames(path)))
    assert 15 < len(frames) < 40


def test_prefetching_drops_nothing_and_leaves_no_thread(tmp_path):
    path, before = write_video(tmp_path / "a.mp4", pictures(50)), threading.active_count()
    assert [frame.index for frame in prefetched(read_frames(path))] == list(range(50))
    abandoned = prefetched(read_frames(path))
    next(abandoned)
    abandoned.close()
    assert threading.active_count() <= before


def test_a_title_in_an_old_encoding_does_no_harm(tmp_path):
    path = write_video(tmp_path / "a.avi", [np.zeros((32, 48, 3), np.uint8)] * 3)
    assert b"Lavf" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Lavf", "Café".encode("latin-1")))
    assert len(list(read_frames(path))) == 3


def segment(path, start):
    """Three seconds of an MPEG stream whose clock begins at `start`."""
    with av.open(path, "w", options={"output_ts_offset": str(start)}) as container:
        codec = "libx264" if path.suffix == ".ts" else "mpeg2video"
        stream = container.add_stream(codec, 10, width=128, height=96)
        image = pictures(1)[0]
        for number in range(30):
            frame = av.VideoFrame.from_ndarray(np.roll(image, number, 1), "bgr24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path.read_bytes()


WRAP = 2**33 / 90_000


@pytest.mark.parametrize(
    "starts", [(100, 0), (30, 5), (60_000, 1), (500, 0, 200), (WRAP - 1.5,), (WRAP - 2, 0, 0)]
)
@pytest.mark.parametrize("suffix", ["ts", "mpg"])
def test_time_goes_on_where_timestamps_step_back_or_wrap(tmp_path, starts, suffix):
    path = tmp_path / f"a.{suffix}"
    path.write_bytes(b"".join([segment(path, start) for start in starts]))
    steps = np.diff([frame.time for frame in read_frames(path)])
    assert len(steps) == 30 * len(starts) - 1
    # A step forward of minutes is a pause in the recording.
    pauses = [197.1] if 200 in starts else []
    assert steps[abs(steps - 0.1) > 0.11].tolist() == pytest.approx(pauses, abs=1)


def test_joined_recordings_with_other_stream_numbers_lose_nothing_quietly(tmp_path):
    def joined(options):
        first = write_video(tmp_path / "a.ts", pictures(60)).read_bytes()
        second = write_video(tmp_path / "b.ts", pictures(60), options=options).read_bytes()
        (tmp_path / "both.ts").write_bytes(first + second * 3)
        return list(read_frames(tmp_path / "both.ts"))

    assert len(joined({"mpegts_start_pid": "300"})) == 240
    with pytest.raises(InputError, match="no more of the same video"):
        joined({"mpegts_start_pid": "300", "mpegts_service_id": "7"})


def zeroed(path, start, length):
    content = bytearray(path.read_bytes())
    content[start : start + length] = bytes(len(content[start : start + length]))
    path.write_bytes(content)
    return path


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp4", "libx264"), ("a.mov", "mpeg4"), ("a.mov", "png")]
)
def test_a_zeroed_sector_costs_only_its_frames(tmp_path, caplog, name, codec, threads):
    settings = {"pix_fmt": "rgb24"} if codec == "png" else {"gop_size": 10}
    path = write_video(tmp_path / name, pictures(40), codec=codec, **settings)
    with av.open(path) as container:
        start = [packet.pos for packet in container.demux()][15]
    times = [frame.time for frame in read_frames(zeroed(path, start, 512), threads)]
    assert 30 <= len(times) < 40 and times[-1] == pytest.approx(3.9)
    assert "is damaged" in caplog.text


@pytest.mark.parametrize("threads", [1, 3])
def test_a_file_that_is_zeros_from_the_middle_on_is_an_error(tmp_path, threads):
    path = write_video(tmp_path / "a.mp4", pictures(40), options={"movflags": "faststart"})
    size = path.stat().st_size
    with pytest.raises(InputError, match="breaks after"):
        list(read_frames(zeroed(path, size // 2, size), threads))


def through_a_fifo(path):
    def feed():
        with suppress(BrokenPipeError):
            fifo.write_bytes(path.read_bytes())

    os.mkfifo(fifo := path.with_name("fifo"))
    writer = threading.Thread(target=feed, daemon=True)
    writer.start()
    try:
        return list(read_frames(fifo))
    finally:
        writer.join()


@pytest.mark.parametrize("suffix", ["ts", "mkv", "avi", "h264", "mp4", "png", "jpg", "tif"])
def test_a_pipe_gives_what_the_file_does(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    if suffix in ("png", "jpg", "tif"):
        cv2.imwrite(str(path), pictures(1)[0])
    else:
        write_video(
            path, pictures(40), options={"movflags": "faststart"} if suffix == "mp4" else {}
        )
    for piped, read in zip(through_a_fifo(path), read_frames(path), strict=True):
        assert piped.time == pytest.approx(read.time) and (piped.image == read.image).all()


def test_a_piped_mp4_with_its_index_last_says_so(tmp_path):
    with pytest.raises(InputError, match="index is at its end"):
        through_a_fifo(write_video(tmp_path / "a.mp4", pictures(60)))
