"""Which hub to talk to, and as whom."""

import json
import os
import tempfile
from pathlib import Path

import platformdirs

from rlhub.errors import RlhubError

DEFAULT_URL = "http://127.0.0.1:8000"


def credentials_path() -> Path:
    return platformdirs.user_config_path("rlhub") / "credentials.json"


def find_credentials(url: str | None = None, token: str | None = None) -> tuple[str, str]:
    """Arguments win over variables, and those over the saved login.

    A saved token goes only to the hub that it was saved for.
    """
    url = url or os.environ.get("RLHUB_URL")
    token = token or os.environ.get("RLHUB_TOKEN")
    saved = {} if url and token else _read_saved()
    url = normalise_url(url or saved.get("url") or DEFAULT_URL)
    return url, (token or (saved.get("token", "") if saved.get("url") == url else "")).strip()


def normalise_url(url: str) -> str:
    return url.strip().rstrip("/")


def save_credentials(url: str, token: str) -> None:
    path = credentials_path()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
        json.dump({"url": url, "token": token}, file)
    Path(file.name).replace(path)


def _read_saved() -> dict[str, str]:
    path = credentials_path()
    try:
        saved = json.loads(path.read_bytes())
        return {"url": str(saved["url"]), "token": str(saved["token"])}
    except FileNotFoundError:
        return {}
    except (ValueError, KeyError, TypeError):
        raise RlhubError(f"{path} is damaged: run `rlhub login URL` again.") from None
