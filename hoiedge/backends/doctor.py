"""What this machine can run, found out by trying."""

import platform
from dataclasses import dataclass
from importlib import metadata
from typing import Literal

from hoiedge import __version__
from hoiedge.backends.installing import NotInstalled, install, jetson
from hoiedge.backends.select import open_backend
from hoiedge.bundles.manifest import DEVICES, Device
from hoiedge.core.files import cache_folder
from hoiedge.errors import DeviceError

_RUNTIMES = ("onnxruntime", "onnxruntime-gpu")


@dataclass(frozen=True)
class Finding:
    subject: str
    text: str
    state: Literal["", "works", "absent", "broken"] = ""

    def __str__(self) -> str:
        return f"{self.subject:<10}{self.state}{': ' if self.state else ''}{self.text}"


def examine() -> list[Finding]:
    system = f"{platform.system()} {platform.machine()}, Python {platform.python_version()}"
    findings = [Finding("hoiedge", __version__), Finding("platform", system)]
    if board := jetson():
        jetpack = f"JetPack {board.jetpack}" if board.jetpack else "an unknown JetPack"
        findings.append(Finding("jetson", f"{jetpack} (Jetson Linux {board.linux})"))
    findings.append(Finding("cache", str(cache_folder())))
    if len(runtimes := [f"{n} {v}" for n in _RUNTIMES if (v := _version(n))]) > 1:
        clash = f"{' and '.join(runtimes)} overwrite each other's files; {install('cuda')}"
        findings.append(Finding("packages", clash, "broken"))
    backends = [_try(device) for device in DEVICES]
    working = [finding.subject for finding in backends if finding.state == "works"]
    auto = Finding("auto", f"takes {working[-1]}") if working else None
    return [*findings, *backends, auto or Finding("auto", "no back end works", "broken")]


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _try(device: Device) -> Finding:
    try:
        return Finding(device, open_backend(device).description, "works")
    except DeviceError as error:
        return Finding(
            device, str(error), "absent" if isinstance(error, NotInstalled) else "broken"
        )
