"""Cameras for tests and benchmarks: real servers on loopback, fed with numbered pictures."""

import getpass
import json
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Event, Thread

import av
import cv2
import numpy as np
import pytest

from hoiedge import Entity
from tests.support import texture

PASSWORD = "s3cr3t-Pa55"
RIDING = (Entity(1, "person", (110, 25, 150, 120)), Entity(2, "bicycle", (85, 75, 180, 140)))
_BITS = 10


class Riding:
    """Tracks that make events, for pictures in which a detector would find nothing."""

    def at(self, frame):
        return RIDING

    def check_end(self, last):
        pass


def program(name):
    """scripts/test-tools.sh puts programs on the system's path or beside Python."""
    places = Path(sys.executable).parent, "/usr/sbin"
    found = shutil.which(name) or shutil.which(name, path=":".join(map(str, places)))
    return found or pytest.skip(f"needs {name}; run scripts/test-tools.sh")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def until(condition, seconds=30):
    """Waits for something true, and returns it."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"nothing within {seconds} s"
        time.sleep(0.02)
    return value


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def pictures(count, size=(320, 180)):
    return [texture(np.random.default_rng(0), size[1], size[0])] * count


def number_of(image):
    """Reads back what `encoded` wrote along the top of a picture."""
    bits = cv2.resize(image[2:6, :, 1], (_BITS, 1), interpolation=cv2.INTER_AREA)[0] > 127
    return int(bits @ (1 << np.arange(_BITS)))


def encoded(images, rate=15, keyframe_period=1.0):
    """H.264 as a camera sends it: an encoder and its packets, each picture showing its number."""
    codec = av.CodecContext.create("libx264", "w")
    codec.height, codec.width = images[0].shape[:2]
    codec.pix_fmt, codec.time_base, codec.framerate = "yuv420p", Fraction(1, rate), rate
    codec.gop_size, codec.thread_count = round(rate * keyframe_period), 1
    codec.options = {"preset": "ultrafast", "tune": "zerolatency", "crf": "28"}
    packets = []
    for number, image in enumerate(images):
        bits = (255 * (number >> np.arange(_BITS) & 1)).astype(np.uint8)[None]
        image = image.copy()
        image[:8] = cv2.resize(bits, (codec.width, 8), interpolation=cv2.INTER_NEAREST)[..., None]
        frame = av.VideoFrame.from_ndarray(image, "bgr24")
        frame.pts = number
        packets += codec.encode(frame)
    return codec, [(bytes(packet), packet.is_keyframe) for packet in packets]


class RtspCamera:
    """MediaMTX, and a thread that publishes `video` to it in a loop, at its true pace."""

    def __init__(self, folder, video, hls=False, certificate=None):
        """With a `certificate`, which has its .key beside it, viewers must use TLS."""
        self.video = video
        """Set it to change the stream, as a camera does when it is set to another size."""
        self.sent = {}
        """When each picture was last sent, by `time.time`."""
        self._port, self._hls_port = free_port(), free_port()
        self.url = f"rtsp://viewer:{PASSWORD}@127.0.0.1:{self._port}/cam"
        self.hls_url = f"http://viewer:{PASSWORD}@127.0.0.1:{self._hls_port}/cam/index.m3u8"
        self._command = [program("mediamtx"), Path(folder) / f"mediamtx-{self._port}.yml"]
        settings = {
            "logLevel": "error",
            "rtspAddress": f"127.0.0.1:{self._port}",
            "rtspTransports": ["tcp"],
            **dict.fromkeys(["rtmp", "webrtc", "srt"], False),
            "hls": hls,
            "hlsAddress": f"127.0.0.1:{self._hls_port}",
            "hlsVariant": "mpegts",
            "hlsAlwaysRemux": True,
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}]},
                {"user": "viewer", "pass": PASSWORD, "permissions": [{"action": "read"}]},
            ],
            "paths": {"cam": {}},
        }
        if certificate:
            port, key = free_port(), str(certificate.with_suffix(".key"))
            self.url = f"rtsps://viewer:{PASSWORD}@127.0.0.1:{port}/cam"
            self.hls_url = self.hls_url.replace("http", "https", 1)
            settings |= {
                "rtspEncryption": "optional",
                "rtspsAddress": f"127.0.0.1:{port}",
                "hlsEncryption": True,
                **dict.fromkeys(["rtspServerCert", "hlsServerCert"], str(certificate)),
                **dict.fromkeys(["rtspServerKey", "hlsServerKey"], key),
            }
        self._command[1].write_text(json.dumps(settings))
        self._closed = Event()
        self._publisher = Thread(target=self._publish, daemon=True)

    def __enter__(self):
        self.start()
        self._publisher.start()
        until(lambda: self.sent)
        return self

    def __exit__(self, *_):
        self._closed.set()
        self.kill()
        self._publisher.join()

    def start(self):
        self._server = subprocess.Popen(self._command)
        until(lambda: listens(self._port))

    def kill(self):
        self._server.kill()
        self._server.wait()

    def freeze(self):
        self._server.send_signal(signal.SIGSTOP)

    def thaw(self):
        self._server.send_signal(signal.SIGCONT)

    def _publish(self):
        url, options = f"rtsp://127.0.0.1:{self._port}/cam", {"rtsp_transport": "tcp"}
        while not self._closed.wait(0.05):
            with suppress(av.FFmpegError), av.open(url, "w", "rtsp", options) as container:
                self._send(container, self.video)

    def _send(self, container, video):
        codec, packets = video
        stream = container.add_stream("libx264", codec.framerate, {"preset": "ultrafast"})
        sent = stream.codec_context
        sent.width, sent.height = codec.width, codec.height
        start, count = time.monotonic(), 0
        while video is self.video:
            if self._closed.wait(start + float(count * codec.time_base) - time.monotonic()):
                return
            content, is_keyframe = packets[count % len(packets)]
            packet = av.Packet(content)
            packet.stream, packet.is_keyframe = stream, is_keyframe
            packet.time_base, packet.pts, packet.dts = codec.time_base, count, count
            container.mux(packet)
            self.sent[count % len(packets)] = time.time()
            count += 1


def tls_context(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, certificate.with_suffix(".key"))
    return context


@contextmanager
def web_server(answer, certificate=None):
    """`answer(request)` serves each request. Gives the address, with an unchecked password."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            with suppress(OSError):
                answer(self)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    scheme = "https" if certificate else "http"
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if certificate:
            server.socket = tls_context(certificate).wrap_socket(server.socket, server_side=True)
        Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"{scheme}://viewer:{PASSWORD}@127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class Hook:
    """A webhook's receiver. It keeps what it accepts, and the headers of the latest."""

    def __init__(self):
        self.received, self.headers, self.status = [], {}, lambda message: 204

    def __call__(self, request):
        message = json.loads(request.rfile.read(int(request.headers["Content-Length"] or 0)) or "0")
        if (status := self.status(message)) == 204 and message:
            self.headers = request.headers
            self.received.append(message)
        request.send_response(status)
        request.end_headers()


class Broker:
    """Mosquitto with a password, and a subscriber whose session outlasts its restarts."""

    def __init__(self, folder, certificate=None):
        """With a `certificate`, its `url` is for TLS."""
        from paho.mqtt.client import CallbackAPIVersion, Client

        self.port, self.received, self.availability = free_port(), [], []
        self.url = f"mqtt://viewer:{PASSWORD}@127.0.0.1:{self.port}/shop"
        (folder := Path(folder) / "broker").mkdir(mode=0o700)
        add_user = [program("mosquitto_passwd"), "-b", "-c", folder / "users", "viewer", PASSWORD]
        subprocess.run(add_user, check=True, capture_output=True)
        self._settings = folder / "mosquitto.conf"
        secure = ""
        if certificate:
            port, key = free_port(), certificate.with_suffix(".key")
            secure = f"listener {port} 127.0.0.1\ncertfile {certificate}\nkeyfile {key}\n"
            self.url = f"mqtts://viewer:{PASSWORD}@127.0.0.1:{port}/shop"
        self._settings.write_text(
            f"listener {self.port} 127.0.0.1\npassword_file {folder}/users\nlog_dest none\n"
            f"user {getpass.getuser()}\npersistence true\npersistence_location {folder}/\n"
            f"max_queued_messages 0\n{secure}"
        )
        self._subscribed = Event()
        self._client = client = Client(CallbackAPIVersion.VERSION2, "test", clean_session=False)
        client.username_pw_set("viewer", PASSWORD)
        client.reconnect_delay_set(1, 1)
        client.on_message, client.on_subscribe = self._note, lambda *_: self._subscribed.set()

    def __enter__(self):
        self.start()
        self._client.connect("127.0.0.1", self.port)
        self._client.subscribe("shop/#", qos=2)
        self._client.loop_start()
        assert self._subscribed.wait(30)
        return self

    def __exit__(self, *_):
        self._client.disconnect()
        self.stop()

    def start(self):
        self._server = subprocess.Popen([program("mosquitto"), "-c", self._settings])
        until(lambda: listens(self.port))

    def stop(self):
        self._server.terminate()
        self._server.wait()

    def _note(self, client, data, message):
        if message.topic == "shop/availability":
            self.availability.append(message.payload.decode())
        else:
            self.received.append(row := json.loads(message.payload))
            assert message.topic == f"shop/{row['moment']}"


def motion_jpeg(request, size=lambda: (320, 180), rate=15):
    """What a webcam's page streams, until the viewer leaves."""
    request.send_response(200)
    request.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
    request.end_headers()
    while True:
        jpeg = cv2.imencode(".jpg", pictures(1, size())[0])[1].tobytes()
        head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg)
        request.wfile.write(head + jpeg + b"\r\n")
        time.sleep(1 / rate)


class Watcher:
    """Runs sources in a thread, and keeps what came out and when."""

    def __init__(self, pipeline, sources, tracks=None, on_frame=None, **options):
        self.results, self.statuses, self.started, self.ended = [], [], [], []
        self.turns = pipeline.turns(
            sources,
            tracks,
            on_start=self.started.append,
            on_end=self.ended.append,
            on_status=lambda name, status: self.statuses.append((name, status)),
            **options,
        )
        self._on_frame = on_frame
        self._thread = Thread(target=self._run)

    def _run(self):
        for image, result in self.turns if self._on_frame else self.turns.lazily():
            if self._on_frame:
                self._on_frame(image, result)
            self.results.append(result)

    def next(self, condition=lambda result: True, seconds=30):
        """The first keyframe from now on that meets the condition."""
        seen, now = len(self.results), time.time()

        def fits(result):
            return result.keyframe and result.captured > now and condition(result)

        return until(lambda: next(filter(fits, self.results[seen:]), None), seconds)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.turns.stop()
        self._thread.join()
