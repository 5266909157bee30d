"""Whom to trust. FFmpeg checks no certificate before version 9, and its wheels find no roots."""

import re
import socket
import ssl
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from hoiedge.core.files import read_text
from hoiedge.errors import InputError

_PORTS = {"https": 443, "rtsps": 322}
_TIMEOUT = 5.0
_ROOTS = "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"
"""Debian's and Red Hat's, for a Python that was built for another system."""


def read_certificates(path: Path) -> list[bytes]:
    """Those in a PEM file, as DER."""
    try:
        found = re.findall(f"(?s){ssl.PEM_HEADER}.*?{ssl.PEM_FOOTER}", read_text(path))
        _context(str(path))
    except ssl.SSLError as error:
        raise InputError(f"{path} holds no certificate in PEM form") from error
    return [ssl.PEM_cert_to_DER_cert(text) for text in found]


class Trust:
    """The system's roots, or else `certificate`: the camera's own, or that of whoever signed it."""

    def __init__(self, url: str, certificate: Path | None) -> None:
        parts = urlsplit(url)
        self.encrypted = parts.scheme in _PORTS
        self._server = parts.hostname or "", parts.port or _PORTS.get(parts.scheme, 0)
        self._own = read_certificates(certificate) if certificate else []
        files = certificate, ssl.get_default_verify_paths().cafile, *_ROOTS
        self._file = next((str(file) for file in files if file and Path(file).is_file()), None)

    def options(self) -> dict[str, str]:
        """For FFmpeg. Also needed for http://, which may lead to https://."""
        options = {"tls_verify": "1"} | ({"ca_file": self._file} if self._file else {})
        if name := self._pinned_name():
            options["verifyhost"] = name
        return options

    def fault(self) -> str | None:
        """What is wrong with the certificate, if anything: FFmpeg says only that I/O failed."""
        try:
            if self.encrypted and not self._pinned_name():
                self._handshake(check_hostname=True)
        except ssl.SSLCertVerificationError as error:
            return (
                f"its certificate is not trusted ({error.verify_message.rstrip('.')}); "
                "to trust a camera's own, give it with --certificate FILE"
            )
        except OSError:
            pass
        return None

    def _pinned_name(self) -> str | None:
        """A camera's own certificate rarely names its address, and need not if it was given."""
        if not (self.encrypted and self._own):
            return None
        try:
            content, fields = self._handshake(check_hostname=False)
        except OSError:
            return None
        names = [value for kind, value in fields.get("subjectAltName", ()) if kind == "DNS"]
        names += [v for kind, v in fields.get("subjectAltName", ()) if kind == "IP Address"]
        names += [v for part in fields["subject"] for key, v in part if key == "commonName"]
        return names[0] if names and content in self._own else None

    def _handshake(self, check_hostname: bool) -> tuple[bytes | None, Any]:
        """The server's certificate, as DER and as fields. Nothing else is sent."""
        context = _context(self._file)
        context.check_hostname = check_hostname
        with (
            socket.create_connection(self._server, _TIMEOUT) as plain,
            context.wrap_socket(plain, server_hostname=self._server[0]) as secure,
        ):
            return secure.getpeercert(binary_form=True), secure.getpeercert()


def _context(file: str | None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if file:
        context.load_verify_locations(file)
    return context
