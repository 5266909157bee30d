"""Opening a camera's address with FFmpeg."""

from collections.abc import Generator
from contextlib import suppress
from functools import partial
from typing import SupportsFloat
from urllib.parse import parse_qsl

import av
from av.container import InputContainer

from hoiedge.sources.address import Address
from hoiedge.sources.recorded import open_container
from hoiedge.sources.tls import Trust

OPEN_TIMEOUT = 20.0
"""Seconds. FFmpeg waits for up to three pictures, which a slow camera takes long to send."""
_NON_BLOCKING = "+4"
"""AVFMT_FLAG_NONBLOCK has no name as an option. Without it, no timeout ends a device's read."""
_SINGLE_CONNECTION = ",".join(av.formats_available - {"hls", "dash", "concat"})


def connect(
    address: Address, trust: Trust, silence: SupportsFloat, hardware: bool
) -> InputContainer:
    """A read fails after `silence` seconds."""
    kind, url = address.kind, address.url
    opened = partial(open_container, hardware=hardware, timeout=(OPEN_TIMEOUT, silence))
    # FFmpeg would otherwise study the stream for five seconds, and hold packets back.
    options = {"fflags": "-genpts", "analyzeduration": "500000", "fpsprobesize": "0"}
    if kind == "v4l2":
        url, _, query = url.partition("?")
        options |= {"fflags": f"-genpts{_NON_BLOCKING}", **dict(parse_qsl(query))}
        return opened(url, options, format=kind)
    tls = trust.options()
    if kind == "rtsp":
        options |= {"rtsp_transport": "tcp", "allowed_media_types": "video", "probesize": "32"}
        return opened(url, options | tls, format=kind)
    if not trust.encrypted:
        return opened(url, options | tls)
    # FFmpeg fetches the parts of an HLS stream with the password, but without the options for TLS.
    with suppress(av.error.ArgumentError):  # the format is not on the list
        only = {"format_whitelist": _SINGLE_CONNECTION}
        return opened(url, options | tls | only)
    return opened(
        url,
        options | {"http_persistent": "0", "http_multiple": "0"},
        format="hls",
        io_open=lambda part, _, own: _Download(part, own | tls, silence),
    )


class _Download:
    """A playlist or a segment as a file. One that fails just ends, and HLS goes on to the next.

    It must not raise: PyAV may print the error, which quotes the password.
    """

    def __init__(self, url: str, options: dict[str, str], silence: SupportsFloat) -> None:
        self._blocks = self._fetch(url, options, float(silence))
        self._rest = b""

    def read(self, size: int) -> bytes:
        block = self._rest or next(self._blocks, b"")
        self._rest = block[size:]
        return block[:size]

    def close(self) -> None:
        self._blocks.close()

    @staticmethod
    def _fetch(url: str, options: dict[str, str], timeout: float) -> Generator[bytes, None, None]:
        options |= {"protocol_whitelist": "https,http,tls,tcp,crypto,httpproxy"}
        with (
            suppress(av.FFmpegError),
            open_container(url, options, format="data", timeout=timeout) as container,
        ):
            yield from (bytes(packet) for packet in container.demux() if packet.size)
