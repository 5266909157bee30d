"""Cameras' addresses, which hold passwords: only their public names may be shown anywhere."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from hoiedge.errors import UsageError

_SCHEMES = ("rtsp", "rtsps", "http", "https")
_DEVICE = re.compile(r"/dev/(video|v4l/)")
_ADDRESS_LIKE = re.compile(r"://|:.*@|[?&;].*=|(pass|pwd)\w*=|^\W*(rtsp|http)s?[:/;]", re.I | re.S)
_SECRET_KEY = re.compile(r"pas|pw|pin|key|tok|secr|auth|cred|code|sig|^p$", re.I)
_HIDDEN = "***"
# A token can look like anything, so only words that are usual in cameras' addresses are shown.
_WORDS = (
    "action|amp|api|asf|audio|av|avc|axis|bin|cam|camera|cgi|ch|channel|cif|codec|defaultprimary|feed|"
    "flv|fps|h|hd|hevc|high|hls|id|img|index|isapi|jpeg|jpg|key|live|low|m3u8|main|media|medium|"
    "mjpeg|mjpg|mkv|mp4|mpeg|onvif|pass|password|pin|play|playlist|preview|profile|pwd|rate|"
    "realmonitor|resolution|sd|sdp|smp|src|stream|streaming|sub|token|track|ts|type|ucast|unicast|"
    "user|usr|video|back|door|entrance|front|garage|garden|gate|hall|kitchen|none|office|test|yard"
)
_STANDARD = re.compile(rf"([a-z](?![^.])|\d{{1,3}}$)?([-_.]|({_WORDS})s?(_?\d{{1,3}})?)*", re.I)
_LONGEST_STANDARD = 32


@dataclass(frozen=True)
class Address:
    name: str
    """With everything that could be a secret starred out."""
    kind: str
    """rtsp, http or v4l2."""
    url: str = field(repr=False)


def resembles_address(text: str | Path) -> bool:
    """Also true of a mistyped one, which must be repeated no more than a right one."""
    return bool(_ADDRESS_LIKE.search(str(text))) and not os.path.exists(text)  # noqa: PTH110


def parse_address(location: str | Path) -> Address | None:
    """None for the name of a file or folder."""
    text = str(location).strip()
    if _DEVICE.match(text):
        return Address(text.partition("?")[0], "v4l2", text)
    if not resembles_address(location):
        return None
    return checked_address(text, _SCHEMES, "a source that is not a file")


def checked_address(text: str, schemes: Sequence[str], what: str) -> Address:
    scheme, separator, rest = text.strip().partition("://")
    scheme = scheme.lower()
    if not separator or scheme not in schemes:
        raise UsageError(
            f"{what} must be an address that starts with {' or '.join(f'{s}://' for s in schemes)} "
            "(it is not repeated here, in case it holds a password)"
        )
    if not _has_host(rest):
        raise UsageError(
            f"an address is not of the form {scheme}://user:password@host:port/path; "
            "in a password, write / as %2F, ? as %3F, # as %23 and [ ] as %5B %5D"
        )
    return Address(f"{scheme}://{_public(rest)}", scheme.rstrip("s"), f"{scheme}://{rest}")


def _has_host(rest: str) -> bool:
    try:
        parts = urlsplit(f"//{rest}")
        return bool(parts.hostname) and parts.port != 0 and rest.isprintable()
    except ValueError:  # its message quotes the port, which is the password where an @ is missing
        return False


def _public(rest: str) -> str:
    """What follows `://`, less the user, the password and whatever else could be a secret."""
    before, _, rest = rest.rpartition("@")
    if re.search(r"[/?#]", before):
        return _HIDDEN  # the @ may end a password or lie within one, so neither side can be shown
    # Some makers put `user=...&password=...` in the path, others in the query.
    start = re.search(r"[?#]|[^/?#]*=|$", rest)
    assert start
    host, *parts = rest[: start.start()].split("/")
    path = "/".join([host, *(part if _is_standard(part) else _HIDDEN for part in parts)])
    return path + re.sub(r"[^?#&]+", _public_field, rest[start.start() :])


def _is_standard(part: str) -> bool:
    """True of `Streaming`, `101`, `h264Preview_01_main` and `index.m3u8`."""
    return len(part) <= _LONGEST_STANDARD and bool(_STANDARD.fullmatch(part))


def _public_field(match: re.Match[str]) -> str:
    """`channel=2` tells two cameras apart, and stays."""
    key, equals, value = match[0].partition("=")
    if not equals or not _is_standard(key):
        return _HIDDEN
    harmless = re.fullmatch(r"\d{1,3}", value) and not _SECRET_KEY.search(key)
    return f"{key}={value if harmless else _HIDDEN}"
