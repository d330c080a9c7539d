"""Embedding on a model server, and asking one for its models."""

import ipaddress
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from ygg.models import http
from ygg.models.catalog import ModelChoice, ModelError, ModelMissing, TextRefused

if TYPE_CHECKING:
    from ygg.models.vectors import Floats

# A server may first have to load the model.
_ANSWER_S = 120.0
_LIST_S = 1.5
_CHECK_URL = "Check embed_url and embed_backend, or run `ygg setup`"


def is_elsewhere(url: str) -> bool:
    try:
        host = urlsplit(url).hostname or ""
        return host != "localhost" and not ipaddress.ip_address(host).is_loopback
    except ValueError:
        return True


def runs_elsewhere(url: str, model: str) -> bool:
    """A local Ollama passes the requests for its cloud models on."""
    return bool(url) and (is_elsewhere(url) or model.lower().endswith((":cloud", "-cloud")))


def models_at(url: str, key: str = "") -> tuple[str, list[str]] | None:
    """The backend that a server speaks, and its models. None if it is no model server."""
    for backend, route, listing, field in (
        ("ollama", "/api/tags", "models", "name"),
        ("openai", "/models", "data", "id"),
    ):
        try:
            _, reply = http.request(url, route, key, None, _LIST_S)
            return backend, sorted(str(model[field]) for model in reply[listing])
        except http.NoReply:
            return None
        except (LookupError, TypeError):
            continue
    return None


class Server:
    batch_size = 32

    def __init__(self, choice: ModelChoice) -> None:
        self._choice = choice
        self._address = http.address_of(choice.url)

    def embed(self, texts: Sequence[str]) -> "Floats":
        import numpy as np

        try:
            ask = self._ollama if self._choice.backend == "ollama" else self._openai
            vectors = np.array(ask(list(texts)), np.float32)
            if vectors.ndim == 2 and len(vectors) == len(texts) and vectors.size:
                return vectors
        except (LookupError, TypeError, ValueError):
            pass
        raise ModelError(f"{self._address} did not answer with one vector a text", _CHECK_URL)

    def _ollama(self, texts: list[str]) -> Any:
        keep = {"keep_alive": self._choice.keep_s} if self._choice.keep_s else {}
        return self._post("/api/embed", {"input": texts, "truncate": True, **keep})["embeddings"]

    def _openai(self, texts: list[str]) -> Any:
        data = self._post("/embeddings", {"input": texts, "encoding_format": "float"})["data"]
        if all("index" in each for each in data):
            data = sorted(data, key=lambda each: each["index"])
        return [each["embedding"] for each in data]

    def _post(self, route: str, body: dict[str, Any]) -> Any:
        """What a server says about a failure is left out, as it may quote the text."""
        choice, address = self._choice, self._address
        body = {"model": choice.model, **body}
        try:
            status, reply = http.request(choice.url, route, choice.key, body, _ANSWER_S)
        except http.ToldToWait as error:
            raise ModelError(f"{address} {error}", "ygg tries again by itself") from None
        except http.NoReply as error:
            fix = "Start it, or choose a built-in model with `ygg setup`"
            raise ModelError(f"no model server answers at {address} ({error})", fix) from None
        if status == 200:
            return reply
        if status in (401, 403):
            fix = "Set its key with `ygg config set embed_api_key -`"
            raise ModelError(f"{address} refused the request (HTTP {status})", fix)
        if status == 404:
            pull = f"Run `ollama pull {choice.model}`, or choose another with `ygg setup`"
            fix = pull if choice.backend == "ollama" and reply else _CHECK_URL
            raise ModelMissing(f"{address} has no embedding model {choice.model}", fix)
        cause = f"{address} answered HTTP {status}"
        if status in (400, 413, 422, 500):
            raise TextRefused(cause, f"Check that {choice.model} is an embedding model")
        raise ModelError(cause, "ygg tries again by itself; if this lasts, check the server")
