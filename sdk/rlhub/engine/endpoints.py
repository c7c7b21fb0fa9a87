"""A model behind an OpenAI-compatible address, and which addresses may be used."""

import ipaddress
import json
import socket
import ssl
import time
from collections.abc import Collection

import httpx

from rlhub.engine.policies import ModelError
from rlhub.errors import RlhubError
from rlhub.runner.protocol import Json

MAX_URL_LENGTH = 2000
REPLY_SECONDS = 600
MAX_REPLY_BYTES = 8 << 20
RETRY_PAUSES = (0.5, 2.0)
MAX_RETRY_AFTER = 30
_TRANSIENT = (408, 429, 500, 502, 503, 504)
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


class EndpointRefused(RlhubError):
    code = "endpoint_refused"


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        if ip.ipv4_mapped or ip in _NAT64:
            return is_public(str(ipaddress.IPv4Address(ip.packed[-4:])))
        if ip.sixtofour or ip.is_site_local or ip.is_reserved:
            return False
    return ip.is_global and not ip.is_multicast


def parse_base_url(base_url: str) -> httpx.URL:
    try:
        url = httpx.URL(base_url.strip().rstrip("/").removesuffix("/chat/completions"))
        is_plain = bool(url.host) and not (url.userinfo or url.query or url.fragment)
        is_plain = is_plain and len(str(url)) <= MAX_URL_LENGTH
        if is_plain and url.scheme in ("http", "https") and 0 < _port(url) < 65536:
            return url
    except (httpx.InvalidURL, UnicodeError):
        pass
    raise EndpointRefused(
        "The endpoint is not a plain base URL: write it like https://api.example.com/v1, "
        "with no password or query."
    )


def vet(url: httpx.URL, allowed: Collection[str]) -> list[str]:
    """The IP addresses of `url` that may be used. `allowed` lists private ones as host:port."""
    port = _port(url)
    try:
        found = socket.getaddrinfo(url.raw_host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise EndpointRefused(f"The host {url.host} is unknown: check --base-url.") from None
    listed = {entry.strip().lower() for entry in allowed}
    name = _host_and_port(url.host, port)
    usable = [
        address
        for address in dict.fromkeys(str(entry[4][0]) for entry in found)
        if is_public(address) or {name, _host_and_port(address, port)} & listed
    ]
    if not usable:
        raise EndpointRefused(
            f"{name} is a private address. The operator can allow it with "
            f"`up --allow-endpoint {name}`, or in HUB_ALLOWED_ENDPOINTS."
        )
    return usable


def host_and_port_of(base_url: str) -> str:
    url = parse_base_url(base_url)
    return _host_and_port(url.host, _port(url))


def _port(url: httpx.URL) -> int:
    return (443 if url.scheme == "https" else 80) if url.port is None else url.port


def _host_and_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


class Model:
    """A policy that connects only to the addresses it vetted, and follows no redirect."""

    def __init__(
        self, base_url: str, *, key: str, name: str, sampling: Json, allowed: Collection[str]
    ) -> None:
        self._url = parse_base_url(base_url)
        self._addresses = vet(self._url, allowed)
        self._settings = {**sampling, "model": name}
        headers = {"Host": self._url.netloc.decode(), "Content-Type": "application/json"}
        headers["Accept-Encoding"] = "identity"
        if key:
            headers["Authorization"] = f"Bearer {key}"
        self._client = httpx.Client(
            headers=headers,
            timeout=httpx.Timeout(REPLY_SECONDS, connect=10),
            verify=ssl.create_default_context(),
            trust_env=False,
        )

    def close(self) -> None:
        self._client.close()

    def complete(self, request: Json) -> Json:
        body = json.dumps({**request, **self._settings}).encode()
        for pause in RETRY_PAUSES:
            try:
                return self._post(body)
            except _Transient as trouble:
                time.sleep(max(pause, trouble.retry_after))
        return self._post(body)

    def _post(self, body: bytes) -> Json:
        for address in self._addresses:
            try:
                with self._client.stream(
                    "POST",
                    f"{self._url.copy_with(host=address)}".rstrip("/") + "/chat/completions",
                    content=body,
                    extensions={"sni_hostname": self._url.raw_host.decode()},
                ) as response:
                    return _read_completion(response)
            except (httpx.ConnectError, httpx.ConnectTimeout):
                continue
            except httpx.TimeoutException:
                raise _too_slow() from None
            except httpx.HTTPError:
                raise _Transient("The endpoint broke off its reply.") from None
        raise _Transient("The endpoint could not be reached.")


class _Transient(ModelError):
    def __init__(self, message: str, retry_after: int = 0) -> None:
        super().__init__(message)
        self.retry_after = min(retry_after, MAX_RETRY_AFTER)


def _too_slow() -> ModelError:
    return ModelError(f"The endpoint gave no reply within {REPLY_SECONDS} seconds.")


def _read_completion(response: httpx.Response) -> Json:
    if response.status_code != 200:
        phrase = httpx.codes.get_reason_phrase(response.status_code)
        message = f"The endpoint answered {response.status_code} {phrase}".strip() + "."
        if response.status_code in _TRANSIENT:
            wait = response.headers.get("Retry-After", "")
            raise _Transient(message, int(wait) if wait.isdecimal() and len(wait) < 9 else 0)
        raise ModelError(message)
    body, deadline = bytearray(), time.monotonic() + REPLY_SECONDS
    for chunk in response.iter_raw():
        body += chunk
        if len(body) > MAX_REPLY_BYTES:
            raise ModelError(f"The endpoint's reply is over {MAX_REPLY_BYTES >> 20} MiB.")
        if time.monotonic() > deadline:
            raise _too_slow()
    try:
        match completion := json.loads(body):
            case {"choices": [{"message": dict()}, *_]}:
                return dict(completion)
    except (ValueError, RecursionError):
        pass
    raise ModelError("The endpoint's reply is not a chat completion.")
