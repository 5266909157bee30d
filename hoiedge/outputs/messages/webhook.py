"""Each message as an HTTP POST."""

import ssl
from contextlib import closing

import httpx

from hoiedge.errors import UsageError
from hoiedge.outputs.messages.outbox import TIMEOUT, Rejected, Undelivered, reason
from hoiedge.sources.address import checked_address

_ABOUT_THE_MESSAGE = (400, 409, 413, 422)
"""Any other failure, such as 401 or 404, may be put right, and is tried again."""


class Webhook:
    def __init__(self, url: str) -> None:
        address = checked_address(url, ("http", "https"), "--webhook")
        self.name = address.name
        try:
            self._url = httpx.URL(address.url)
        except (httpx.InvalidURL, ValueError):
            raise UsageError(f"--webhook cannot use the address {self.name}") from None
        self._client: httpx.Client | None = None

    def _request(self, method: str, body: bytes | None = None) -> httpx.Response:
        try:
            client = self._client = self._client or httpx.Client(
                timeout=TIMEOUT, verify=ssl.create_default_context()
            )
            headers = {"Content-Type": "application/json"}
            return client.request(method, self._url, content=body, headers=headers)
        except (httpx.HTTPError, OSError, ValueError) as error:
            raise Undelivered(reason(error)) from None

    def check(self) -> None:
        """Any answer will do, since few receivers expect anything but a POST."""
        with closing(self):
            self._request("OPTIONS")

    def send(self, moment: str, body: bytes) -> None:
        answer = self._request("POST", body)
        if not answer.is_success:
            failure = Rejected if answer.status_code in _ABOUT_THE_MESSAGE else Undelivered
            raise failure(f"it answers with status {answer.status_code}")

    def keep_alive(self) -> None:
        pass

    def close(self) -> None:
        if self._client:
            self._client.close()
