"""Which server an API key belongs to, so that it is never sent to another.

- `OPENROUTER_API_KEY` belongs to OpenRouter.
- A key from the environment belongs to the URL from the environment, if there is one.
- A saved key belongs to the URL that is saved with it, and stays with that server when the URL
  changes. Only `ygg setup`, straight after the key was saved, may give it to a new server.

The file `KEY_server` in the home names a saved key's server. It is empty while the key is new.
"""

from pathlib import Path

from ygg.system.files import textfiles
from ygg_sync import atomic

URL_OF = {"embed_api_key": "embed_url", "distill_api_key": "distill_url"}
KEY_OF = {url: key for key, url in URL_OF.items()}
OPENROUTER_VARIABLE = "OPENROUTER_API_KEY"
_OPENROUTER = [f"https://{region}openrouter.ai:443" for region in ("", "eu.", "us.")]


def server_of(url: str) -> str:
    """The scheme, host and port. A URL that cannot be parsed equals no real server."""
    from urllib.parse import urlsplit

    try:
        parts = urlsplit(url)
        port = parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        return "invalid"
    host = "127.0.0.1" if parts.hostname == "localhost" else parts.hostname
    return f"{parts.scheme}://{host}:{port}"


def is_openrouter(url: str) -> bool:
    return server_of(url) in _OPENROUTER


class SavedKey:
    def __init__(self, home: Path, name: str) -> None:
        self._file = home / f"{name}_server"

    def server(self) -> str:
        """Empty if none is recorded."""
        return textfiles.read_text(self._file).strip() if self._file.exists() else ""

    def is_new(self) -> bool:
        return self._file.exists() and not self.server()

    def tie_to(self, url: str) -> None:
        atomic.replace(self._file, server_of(url).encode())

    def mark_new(self) -> None:
        atomic.replace(self._file, b"")

    def forget(self) -> None:
        atomic.remove(self._file)
