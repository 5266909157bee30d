"""A password must appear nowhere, however its address is written or mistyped."""

import traceback

import pytest

from hoiedge import HoiEdgeError, Source, UsageError
from hoiedge.sources.recorded import first_frame
from hoiedge.sources.source import as_sources
from tests.sources.servers import PASSWORD, RtspCamera, encoded, pictures, web_server
from tests.support import hoiedge


def all_that_is_told(error):
    """With the exceptions behind it, also those that a traceback would leave out."""
    behind = error.__cause__ or error.__context__
    lines = traceback.format_exception(type(error), error, None)
    return "".join([*lines, repr(error), all_that_is_told(behind) if behind else ""])


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("rtsp://admin:{}@cam:554/live", "rtsp://cam:554/live"),
        (" RTSP://admin:{}@[::1]/a\n", "rtsp://[::1]/a"),
        ("rtsps://admin:a@{}@cam/a", "rtsps://cam/a"),
        ("rtsp://a:{}@cam/x?channel=2&subtype=0", "rtsp://cam/x?channel=2&subtype=0"),
        ("http://cam/v.cgi?usr=admin&pwd={}&rate=5", "http://cam/v.cgi?usr=***&pwd=***&rate=5"),
        ("http://cam/v?pin=123&x={}", "http://cam/v?pin=***&x=***"),
        ("https://cam/v?{}", "https://cam/v?***"),
        ("https://cam/v#{}", "https://cam/v#***"),
        ("http://cam/v?pwd=a@{}", "http://***"),
        ("rtsp://admin:12/{}@cam/a", "rtsp://***"),
        ("rtsp://cam/user=admin_password={}_channel=1.sdp", "rtsp://cam/user=***"),
        ("rtsp://cam/user=a&password={}&channel=1", "rtsp://cam/user=***&password=***&channel=1"),
        ("rtsps://cam:7441/{}?enableSrtp", "rtsps://cam:7441/***?***"),
        ("https://cam/live/{}/index.m3u8", "https://cam/live/***/index.m3u8"),
        ("http://cam/video;{0}/a-{0}.mjpg", "http://cam/***/***"),
        ("rtsp://cam/live/{}==", "rtsp://cam/live/***"),
        ("rtsp://cam/sunflower/4711/12-34-56?sesame=1", "rtsp://cam/***/***/***?***"),
        ("rtsp://cam/Streaming/Channels/101", "rtsp://cam/Streaming/Channels/101"),
        ("rtsp://cam/h264Preview_01_main", "rtsp://cam/h264Preview_01_main"),
        ("rtsp://cam/axis-media/media.amp", "rtsp://cam/axis-media/media.amp"),
    ],
)
def test_a_name_keeps_only_what_is_public(address, name):
    source = Source(address.format(PASSWORD))
    assert source.name == name and PASSWORD not in repr((source, source.address))
    with pytest.raises(UsageError) as caught:
        first_frame(address.format(PASSWORD))
    assert PASSWORD not in all_that_is_told(caught.value)


@pytest.mark.parametrize(
    "address",
    [
        *("rstp://admin:{}@cam/a", "rtsp:/admin:{}@cam/a", "rtsp//admin:{}@cam/a"),
        *("admin:{}@cam/a", "'rtsp://admin:{}@cam/a'", "cam/video?pwd={}", "rtsp://admin:{}/a"),
        *("rtsp://admin:{}/x@cam/a", "rtsp://admin:{}#@cam/a", "rtsp://admin:[{}]@cam/a"),
        *("rtsp://admin:{}@", "rtsp://admin:{}@cam:99999/a", "rtsp:admin:{}"),
    ],
)
def test_a_mistyped_address_is_not_repeated(address):
    with pytest.raises(UsageError, match="address") as caught:
        Source(address.format(PASSWORD))
    assert PASSWORD not in all_that_is_told(caught.value)


def test_addresses_that_differ_only_in_secrets_get_names_of_their_own():
    sources = as_sources([f"http://cam/v?token={token}" for token in "abc"])
    assert [source.name[-4:] for source in sources] == ["=***", " (2)", " (3)"]


def test_a_file_may_be_named_like_an_address(tmp_path):
    (path := tmp_path / "12:30@door?a=b.mp4").touch()
    assert Source(path).address is None


@pytest.mark.parametrize("answer", [401, 404, b"not a video" * 99])
def test_a_servers_refusal_does_not_quote_it(pipeline, caplog, capfd, answer):
    def refuse(request):
        request.send_response(answer if isinstance(answer, int) else 200)
        request.end_headers()
        request.wfile.write(answer if isinstance(answer, bytes) else b"")

    with web_server(refuse) as url, pytest.raises(HoiEdgeError, match="http:") as caught:
        list(pipeline.run(f"{url}/v?key={PASSWORD}", wait=0))
    assert PASSWORD not in all_that_is_told(caught.value) + caplog.text + str(capfd.readouterr())


def test_a_wrong_password_ends_the_command_and_overwrites_nothing(tmp_path):
    (kept := tmp_path / "o.jsonl").write_text("precious")
    with RtspCamera(tmp_path, encoded(pictures(15))) as camera:
        url = camera.url.replace(PASSWORD, f"{PASSWORD}x")
        run = hoiedge("run", url, "--output", kept, "--overwrite", "--wait", "inf")
    assert run.returncode == 1 and "password was refused" in run.stderr
    assert PASSWORD not in run.stdout + run.stderr and kept.read_text() == "precious"


@pytest.mark.parametrize("words", ["--output {} a.mp4", "a.mp4 --threshold={}", "--camera={}"])
def test_an_address_in_an_options_place_is_not_repeated(words):
    run = hoiedge("run", *words.format(f"rtsp://admin:{PASSWORD}@127.0.0.1/a").split())
    assert run.returncode == 2 and "address" in run.stderr and PASSWORD not in run.stderr
