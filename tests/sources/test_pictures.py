"""Pictures come out as they were taken, whatever the format."""

import av
import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image

from hoiedge import InputError
from hoiedge.sources.display import Upright
from hoiedge.sources.recorded import first_frame, open_container, read_frames, video_stream
from tests.support import texture, write_video

PHOTO = cv2.resize(texture(np.random.default_rng(0), 30, 40), (200, 150))
RGB = Image.fromarray(PHOTO[..., ::-1])


def error(found, expected):
    assert found.shape == expected.shape
    return np.abs(found.astype(float) - expected).mean()


def turned(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif.tobytes()


@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (3, 2), (6, -1)])
def test_a_tiled_heic_is_whole_and_upright(tmp_path, orientation, turns):
    path = tmp_path / "IMG_0001.HEIC"
    pillow_heif.from_pillow(RGB).save(path, quality=90, tile_size=64, exif=turned(orientation))
    (frame,) = read_frames(tmp_path)
    assert error(frame.image, np.rot90(PHOTO, turns)) < 4
    with open_container(str(path)) as container, pytest.raises(InputError, match="tiled"):
        video_stream(container, "an address")


@pytest.mark.parametrize(
    ("name", "options", "turns"),
    [
        ("a.tif", {"compression": "jpeg", "quality": 98}, 0),
        ("a.tif", {"compression": "tiff_lzw", "tiffinfo": {0x0112: 6}}, -1),
        ("a.tif", {"big_tiff": True}, 0),
        ("a.avif", {"quality": 95, "speed": 10, "exif": turned(6)}, -1),
    ],
)
def test_tiff_and_avif_go_by_their_content(tmp_path, name, options, turns):
    RGB.save(tmp_path / name, **options)
    path = (tmp_path / name).rename(tmp_path / "misnamed.jpg")
    assert error(first_frame(path).image, np.rot90(PHOTO, turns)) < 4


@pytest.mark.parametrize(("kind", "scale"), [("<u2", 257), (">u2", 257), ("f4", 1 / 255)])
def test_a_deep_grey_tiff_is_scaled(tmp_path, kind, scale):
    Image.fromarray((PHOTO[..., 0] * float(scale)).astype(kind)).save(tmp_path / "a.tif")
    assert error(first_frame(tmp_path / "a.tif").image, PHOTO[..., [0, 0, 0]]) == 0


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
@pytest.mark.parametrize("kept", [20, 600])
@pytest.mark.parametrize("name", ["a.heic", "a.avif", "a.tif"])
def test_a_cut_picture_is_named(tmp_path, name, kept):
    path = tmp_path / name
    (pillow_heif.from_pillow(RGB) if name == "a.heic" else RGB).save(path)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=f"{name} is not a readable image"):
        first_frame(path)


@pytest.mark.parametrize(
    "tags", [{"color_trc": 3}, {"color_trc": 0}, {"color_primaries": 3}, {"colorspace": 3}]
)
def test_a_reserved_colour_tag_counts_as_none(tmp_path, tags):
    # x264 refuses to write these values, so they are put into the stream afterwards.
    names = {"color_trc": "transfer_characteristics", "color_primaries": "colour_primaries"}
    setting = ":".join(f"{names.get(k, 'matrix_coefficients')}={v}" for k, v in tags.items())
    plain = write_video(tmp_path / "plain.h264", [PHOTO] * 2)
    with av.open(plain) as container:
        retag = av.BitStreamFilterContext(f"h264_metadata={setting}", container.streams.video[0])
        packets = [new for packet in container.demux() for new in retag.filter(packet)]
    (tmp_path / "tagged.h264").write_bytes(b"".join(map(bytes, packets)))
    assert error(first_frame(tmp_path / "tagged.h264").image, first_frame(plain).image) == 0


def pq(nits):
    power = (nits / 1e4) ** (2610 / 16384)
    return ((107 + 2413 * power) / (128 + 2392 * power)) ** (2523 / 32)


def hlg(nits):
    scene = nits / 1e3 * (nits @ LUMA / 1e3).clip(1e-9)[:, None] ** (1 / 1.2 - 1)
    high = 0.17883277 * np.log((12 * scene - 0.28466892).clip(1e-9)) + 0.55991073
    return np.where(scene < 1 / 12, np.sqrt(3 * scene), high)


LUMA = np.array([0.2627, 0.678, 0.0593])
TO_BT2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]])


@pytest.mark.parametrize(("transfer", "curve"), [(16, pq), (18, hlg)])
def test_hdr_video_has_the_colours_of_the_scene(tmp_path, transfer, curve):
    greys = [[level] * 3 for level in (0, 30, 64, 128, 190)]
    colours = np.array([*greys, [190, 70, 60], [80, 160, 70], [60, 80, 190], [200, 160, 130]])
    highlights = np.outer([203, 400, 1000], np.ones(3))
    signal = curve(np.vstack([203 * (colours / 255) ** 2.4 @ TO_BT2020.T, highlights]))
    luma = signal @ LUMA
    blue, red = (signal[:, 2] - luma) / 1.8814, (signal[:, 0] - luma) / 1.4746
    frame = av.VideoFrame(32 * len(signal), 32, "yuv420p10le")
    rows = 64 + 876 * luma, 512 + 896 * blue, 512 + 896 * red
    for plane, row in zip(frame.planes, rows, strict=True):
        stripes = row.round().astype("<u2").repeat(plane.width // len(row))
        plane.update(np.tile(stripes, (plane.height, 1)))
    tags = {"color_trc": transfer, "color_primaries": 9, "colorspace": 9, "pix_fmt": "yuv420p10le"}
    with av.open(tmp_path / "a.mkv", "w") as container:
        stream = container.add_stream("ffv1", 10, width=frame.width, height=32)
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)
        container.mux([*stream.encode(frame), *stream.encode(None)])
    found = first_frame(tmp_path / "a.mkv").image[16, 16::32, ::-1].astype(int)
    assert np.abs(found[:-3] - colours).max() < 7
    assert 220 < found[-3, 1] < found[-2, 1] < found[-1, 1]


def bar(left):
    image = np.full((96, 256, 3), 40, np.uint8)
    image[:, left : left + 32] = 220
    return image


@pytest.mark.parametrize("codec", ["libx264", "mpeg2video"])
def test_interlaced_video_has_no_combs(tmp_path, codec):
    woven = [bar(24 * k) for k in range(8)]
    for k, image in enumerate(woven):
        image[1::2] = bar(24 * k + 12)[1::2]
    flags = av.codec.context.Flags.interlaced_dct | av.codec.context.Flags.interlaced_me
    path = write_video(tmp_path / "a.ts", woven, 25, codec, flags=flags)
    frames = list(read_frames(path))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(8) / 25)
    with av.open(path) as container:
        live = [Upright(1)(frame) for frame in container.decode(video=0)]
    for k, frame in enumerate(frames):
        for image in (frame.image, live[k]):
            assert min(error(image, bar(24 * k + shift)) for shift in (0, 12)) < 3
    assert error(woven[0], bar(0)) > 8


def test_an_interlaced_png_is_left_as_it_is(tmp_path):
    flags = av.codec.context.Flags.interlaced_dct
    path = write_video(tmp_path / "a.png", [PHOTO], codec="png", pix_fmt="rgb24", flags=flags)
    assert Image.open(path).info["interlace"]
    assert error(first_frame(path).image, PHOTO) == 0
