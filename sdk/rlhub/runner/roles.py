"""Sending an environment's own calls to a model, such as its judge's, to the gateway.

Packages make OpenAI clients for whatever address they like, often as they load. So each request
is redirected as it is sent, to the episode that it belongs to.
"""

import contextlib
import contextvars
import importlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .protocol import JUDGE

_episode: contextvars.ContextVar[str] = contextvars.ContextVar("episode")
_role: contextvars.ContextVar[str | None] = contextvars.ContextVar("role", default=JUDGE)
_in_play: set[str] = set()


def url_for(role: str, policy_url: str) -> str:
    return f"{policy_url.removesuffix('/v1')}/{role}/v1"


@contextlib.contextmanager
def episode_at(policy_url: str) -> Iterator[None]:
    _episode.set(policy_url)
    _in_play.add(policy_url)
    try:
        yield
    finally:
        _in_play.discard(policy_url)


@contextlib.contextmanager
def calls_as(role: str | None) -> Iterator[None]:
    """With none, they go where they are addressed."""
    before = _role.set(role)
    try:
        yield
    finally:
        _role.reset(before)


def redirect_openai_clients(gateway: str) -> None:
    try:
        client = importlib.import_module("openai._base_client").BaseClient
    except ImportError:
        return
    prepare, submit = client._prepare_url, ThreadPoolExecutor.submit

    def redirected(self: Any, path: str) -> Any:
        url = prepare(self, path)
        episode, role = current_episode(), _role.get()
        is_a_chat = url.path.endswith("/chat/completions")
        if episode and role is not None and is_a_chat and not _is_ours(str(url), gateway):
            return type(url)(f"{url_for(role, episode)}/chat/completions")
        return url

    def submit_in_context(self: Any, work: Any, /, *args: Any, **options: Any) -> Any:
        return submit(self, contextvars.copy_context().run, work, *args, **options)

    client._prepare_url = redirected
    ThreadPoolExecutor.submit = submit_in_context  # type: ignore[method-assign]


def _is_ours(url: str, gateway: str) -> bool:
    return url.startswith(f"{gateway}/")


def current_episode() -> str:
    """A thread that outlives episodes knows none, which is no doubt only while one is in play."""
    if _episode.get("") in _in_play:
        return _episode.get()
    return next(iter(_in_play)) if len(_in_play) == 1 else ""
