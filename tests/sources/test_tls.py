"""Against real TLS servers: no password goes to one that is not trusted, and trusted ones work."""

import socketserver
import subprocess
from contextlib import closing, contextmanager, nullcontext, suppress
from threading import Thread

import pytest

from hoiedge import InputError, Source
from hoiedge.outputs.messages.mqtt import Mqtt
from hoiedge.outputs.messages.outbox import Undelivered
from hoiedge.outputs.messages.webhook import Webhook
from tests.sources.servers import (
    PASSWORD,
    Broker,
    Hook,
    Riding,
    RtspCamera,
    Watcher,
    encoded,
    motion_jpeg,
    pictures,
    program,
    tls_context,
    web_server,
)
from tests.support import hoiedge, write_video


@pytest.fixture(scope="module")
def pem(tmp_path_factory):
    """Certificates by name. `own` is as cameras make them: self-signed, and for no address."""
    folder, made = tmp_path_factory.mktemp("certificates"), {}
    for name, address, signer in [
        ("root", None, None),
        ("own", None, None),
        ("stranger", "127.0.0.1", None),
        ("signed", "127.0.0.1", "root"),
        ("elsewhere", "127.0.0.2", "root"),
    ]:
        command = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
        command += f" -subj /CN={name} -keyout {name}.key -out {name}.pem"
        command += f" -addext subjectAltName=IP:{address}" if address else ""
        command += " -addext keyUsage=keyCertSign" if name == "root" else ""
        if signer:
            command += f" -CA {signer}.pem -CAkey {signer}.key -addext basicConstraints=CA:FALSE"
        subprocess.run([program("openssl"), *command.split()], cwd=folder, check=True)
        made[name] = folder / f"{name}.pem"
    return made


@pytest.fixture(autouse=True)
def system_roots(pem, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(pem["root"]))


@contextmanager
def listener(certificate):
    """Gives its address without a scheme, and a list of all that it is sent."""
    heard = []

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError), tls_context(certificate).wrap_socket(self.request, True) as s:
                heard.extend(filter(None, [s.recv(4096)]))

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"viewer:{PASSWORD}@127.0.0.1:{server.server_address[1]}", heard
        finally:
            server.shutdown()


def serving(content):
    def answer(request):
        body = content(request.path)
        request.send_response(200)
        request.send_header("Content-Length", str(len(body)))
        request.end_headers()
        request.wfile.write(body)

    return answer


def playlist(segment):
    return f"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{segment}\n#EXT-X-ENDLIST\n".encode()


@pytest.mark.parametrize("scheme", ["https", "rtsps"])
@pytest.mark.parametrize(
    ("shown", "given", "fault"),
    [
        ("stranger", None, "self.signed"),
        ("stranger", "own", "self.signed"),
        ("elsewhere", None, "mismatch"),
        ("elsewhere", "root", "mismatch"),
        ("signed", None, None),
        ("signed", "root", None),
        ("own", "own", None),
        ("elsewhere", "elsewhere", None),
    ],
)
def test_only_a_trusted_server_is_sent_anything(pipeline, pem, scheme, shown, given, fault):
    with listener(pem[shown]) as (address, heard), pytest.raises(InputError) as caught:
        list(pipeline.run(Source(f"{scheme}://{address}/v", certificate=pem.get(given)), wait=0))
    assert bool(heard) == (fault is None) == ("certificate" not in str(caught.value))
    assert caught.match(fault or "") and PASSWORD not in str(caught.value)


def test_every_kind_of_stream_plays_with_the_cameras_own_certificate(pipeline, pem, tmp_path):
    with (
        RtspCamera(tmp_path, encoded(pictures(15)), True, pem["own"]) as camera,
        web_server(motion_jpeg, pem["own"]) as url,
    ):
        sources = [Source(one, certificate=pem["own"]) for one in (camera.url, camera.hls_url, url)]
        with Watcher(pipeline, sources, Riding(), wait=60) as watcher:
            for source in sources:
                watcher.next(lambda r, name=source.name: r.source == name and r.time > 2, 60)


@pytest.mark.parametrize("name", ["a.mp4", "a.m3u8"])
def test_a_recording_plays_whole_under_the_systems_roots(pipeline, pem, tmp_path, name):
    for suffix in ("mp4", "ts"):
        write_video(tmp_path / f"a.{suffix}", pictures(20))
    (tmp_path / "a.m3u8").write_bytes(playlist("a.ts"))
    with web_server(serving(lambda p: (tmp_path / p[1:]).read_bytes()), pem["signed"]) as url:
        assert len(list(pipeline.frames(f"{url}/{name}", Riding()))) == 20


@pytest.mark.parametrize("way", ["segment", "redirect"])
@pytest.mark.parametrize("shown", ["stranger", "signed"])
def test_a_second_connection_is_checked_too(pipeline, pem, capfd, way, shown):
    def redirect(request):
        request.send_response(302)
        request.send_header("Location", f"https://{address}/a.ts")
        request.end_headers()

    with listener(pem[shown]) as (address, heard):
        answer = serving(lambda _: playlist(f"https://{address}/a.ts"))
        with (
            web_server(answer if way == "segment" else redirect, pem["signed"]) as url,
            pytest.raises(InputError),
        ):
            list(pipeline.run(f"{url}/a.m3u8", wait=0))
    assert bool(heard) == (shown == "signed") and PASSWORD not in str(capfd.readouterr())


def test_the_command_takes_a_certificate(pem, tmp_path):
    clip = write_video(tmp_path / "a.ts", pictures(2))
    with web_server(serving(lambda _: clip.read_bytes()), pem["own"]) as url:
        assert hoiedge("run", url, "--certificate", pem["own"], "--threads=1").returncode == 0
        wrong = hoiedge("run", url, "--certificate", pem["own"].with_suffix(".key"))
    assert wrong.returncode == 1 and "holds no certificate" in wrong.stderr


@pytest.mark.parametrize("name", ["signed", "stranger", "elsewhere"])
def test_events_go_only_to_a_receiver_that_is_trusted(tmp_path, pem, name):
    with Broker(tmp_path, pem[name]) as broker, web_server(hook := Hook(), pem[name]) as url:
        for channel in (Mqtt(broker.url), Webhook(url)):
            refused = pytest.raises(Undelivered, match="certificate")
            with closing(channel), nullcontext() if name == "signed" else refused:
                channel.send("end", b'{"moment": "end"}')
    assert len(hook.received) == (name == "signed")
