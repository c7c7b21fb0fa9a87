"""Requests to one hub, and its answers as objects or errors."""

import itertools
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import sleep
from typing import Any, TypeVar

import httpx

from rlhub.errors import ApiError, RlhubError, Unavailable
from rlhub.trust import TrustOnDemand

Json = dict[str, Any]
T = TypeVar("T")

RETRY_PAUSES = (0.5, 1, 2, 4, 8)


class Connection:
    def __init__(self, url: str, token: str) -> None:
        if not (token.isascii() and token.isprintable()):
            raise RlhubError("The token holds characters that no token has: copy it again.")
        try:
            base = httpx.URL(f"{url}/api/v1/")
            if base.scheme not in ("http", "https") or not base.host or (base.port or 0) > 65535:
                raise ValueError(url)
        except (httpx.InvalidURL, ValueError):
            raise RlhubError(
                f"{url!r} is not a hub's address: write it like http://127.0.0.1:8000."
            ) from None
        self.url = url
        self._http = httpx.Client(
            base_url=base,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            verify=TrustOnDemand() if base.scheme == "http" else True,
            timeout=httpx.Timeout(300, connect=10),
        )

    def call(self, method: str, path: str, **options: Any) -> Json:
        with self._reaching():
            return self._parse(self._http.request(method, path, **options))

    def text(self, path: str, params: Json) -> str:
        with self._reaching():
            response = self._http.get(path, params=params)
        if not response.is_success:
            self._parse(response)
        return response.text

    def pages(self, path: str, params: Json | None = None) -> Iterator[Json]:
        for number in itertools.count(1):
            page = self.call("GET", path, params={**(params or {}), "page": number})
            yield from page["results"]
            if not page["next"]:
                return

    @contextmanager
    def stream(self, url: str, offset: int) -> Iterator[httpx.Response]:
        """A file from `offset` on if the answer has a Content-Range, and else from its start."""
        headers = {"Accept-Encoding": "identity"} | (
            {"Range": f"bytes={offset}-"} if offset else {}
        )
        with (
            self._reaching(),
            self._http.stream(
                "GET", url, headers=headers, follow_redirects=True, timeout=60
            ) as response,
        ):
            if response.status_code not in (200, 206, 416):
                response.read()
                self._parse(response)
            yield response

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except httpx.HTTPError as error:
            raise Unavailable(
                f"The hub at {self.url} did not answer ({str(error) or type(error).__name__}): "
                "start it, or correct RLHUB_URL."
            ) from None

    def _parse(self, response: httpx.Response) -> Json:
        try:
            body = {} if response.status_code == 204 else response.json()
        except ValueError:
            body = None
        match body:
            case dict() if response.is_success:
                return body
            case {"error": {"code": Unavailable.code, "message": str(message)}}:
                raise Unavailable(message)
            case {"error": {"code": str(code), "message": str(message)}}:
                raise ApiError(message, status=response.status_code, code=code)
        raise Unavailable(
            f"{self.url} answered with status {response.status_code}, and not as a hub does: "
            "check RLHUB_URL, or try again later."
        )


def is_transient(error: RlhubError) -> bool:
    if isinstance(error, ApiError):
        return error.status == 429 or error.status >= 500
    return isinstance(error, Unavailable)


def with_retries(attempt: Callable[[], T], progress: Callable[[], int] = int) -> T:
    """Pauses double, and start again whenever `progress` has grown."""
    failures, best = 0, progress()
    while True:
        try:
            return attempt()
        except RlhubError as error:
            if progress() > best:
                failures, best = 0, progress()
            if not is_transient(error) or failures == len(RETRY_PAUSES):
                raise
        # The system's generator: ranks seed `random` alike, and would all come back at once.
        sleep(RETRY_PAUSES[failures] * random.SystemRandom().uniform(0.5, 1))
        failures += 1
