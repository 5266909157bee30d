"""Messages on PREFIX/start and PREFIX/end, and `online` or `offline` on PREFIX/availability."""

import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from time import monotonic
from urllib.parse import unquote, urlsplit
from uuid import uuid4

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from hoiedge.errors import UsageError
from hoiedge.outputs.messages.outbox import TIMEOUT, Undelivered, reason
from hoiedge.sources.address import checked_address

_KEEP_ALIVE = 15


class Mqtt:
    """Each connection has a client of its own, so that only the outbox repeats a message."""

    def __init__(self, url: str) -> None:
        address = checked_address(url, ("mqtt", "mqtts"), "--mqtt")
        self.name, self._parts = address.name, urlsplit(address.url)
        self._prefix = unquote(self._parts.path).strip("/") or "hoiedge"
        if set(self._prefix) & set("+@") or set(url) & set("#?") or not self._prefix.isprintable():
            raise UsageError(
                "--mqtt takes mqtt://user:password@host:port/prefix, without + # ? or @ in the "
                "prefix; in a password, write / as %2F, ? as %3F and # as %23"
            )
        # With one ID, a new connection ends a stale one, whose will would come after `online`.
        self._id = f"hoiedge-{uuid4().hex[:12]}"
        self._client: Client | None = None

    def send(self, moment: str, body: bytes) -> None:
        with self._connection() as client:
            self._publish(client, moment, body)

    def keep_alive(self) -> None:
        with self._connection() as client:
            _turn(client, 0)

    def check(self) -> None:
        """Connects, and publishes nothing."""
        with self._connection(announce=False) as client:
            client.disconnect()
        self._client = None

    def close(self) -> None:
        if self._client:
            with suppress(Undelivered), self._connection() as client:
                self._publish(client, "availability", b"offline", retain=True)
                client.disconnect()

    @contextmanager
    def _connection(self, announce: bool = True) -> Iterator[Client]:
        fresh = self._client is None
        client = self._client = self._client or Client(
            CallbackAPIVersion.VERSION2, self._id, reconnect_on_failure=False
        )
        try:
            if fresh:
                if announce:
                    client.will_set(f"{self._prefix}/availability", "offline", 1, retain=True)
                self._connect(client)
                if announce:
                    self._publish(client, "availability", b"online", retain=True)
            yield client
        except (OSError, ValueError, RuntimeError, Undelivered) as error:
            self._client = None
            if socket := client.socket():
                socket.close()
            text = str(error) if isinstance(error, Undelivered) else reason(error)
            raise Undelivered(text) from None

    def _connect(self, client: Client) -> None:
        parts, secure = self._parts, self._parts.scheme == "mqtts"
        answers: list[ReasonCode] = []
        client.on_connect = lambda _client, _data, _flags, answer, _more: answers.append(answer)
        if parts.username:
            client.username_pw_set(unquote(parts.username), unquote(parts.password or ""))
        if secure:
            client.tls_set_context(ssl.create_default_context())
        client.connect(parts.hostname or "", parts.port or (8883 if secure else 1883), _KEEP_ALIVE)
        _wait(client, lambda: bool(answers))
        if answers[0].is_failure:
            raise Undelivered(f"the broker refuses: {answers[0]}")

    def _publish(self, client: Client, topic: str, body: bytes, retain: bool = False) -> None:
        message = client.publish(f"{self._prefix}/{topic}", body, qos=1, retain=retain)
        if message.rc:
            raise Undelivered("the connection was lost")
        _wait(client, message.is_published)


def _turn(client: Client, seconds: float) -> None:
    if client.loop(seconds):
        raise Undelivered("the connection was lost")


def _wait(client: Client, done: Callable[[], bool]) -> None:
    deadline = monotonic() + TIMEOUT
    while not done():
        if monotonic() > deadline:
            raise Undelivered("it does not answer")
        try:
            _turn(client, 0.2)
        except Undelivered:
            if not done():  # a broker hangs up as soon as it has refused
                raise
