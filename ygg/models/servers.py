"""Talking to a model server: Ollama's API, or OpenAI's."""

import http.client
import ipaddress
import json
import re
import time
from collections.abc import Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from ygg.errors import explain
from ygg.models.catalog import ModelChoice, ModelError, ModelMissing, TextRefused

if TYPE_CHECKING:
    from ygg.models.vectors import Floats

_CONNECT_S = 5.0
# A server may first have to load the model.
_ANSWER_S = 120.0
_LIST_S = 1.5
_MAX_REPLY_BYTES = 16 * 1024 * 1024
_ROUTE = re.compile(r"/(?:api/embed(?:dings)?|embeddings|api)\Z")
_VERSIONED = re.compile(r"/v\d+\w*(?:/|\Z)")
_CHECK_URL = "Check embed_url and embed_backend, or run `ygg setup`"


def address_of(url: str) -> str:
    """Fit to show: without a user, a password or a query."""
    return re.sub(r"(?<=://)[^/]*@", "", url).partition("?")[0].rstrip("/")


def is_elsewhere(url: str) -> bool:
    try:
        host = urlsplit(url).hostname or ""
        return host != "localhost" and not ipaddress.ip_address(host).is_loopback
    except ValueError:
        return True


def _request(url: str, route: str, key: str, body: object, wait_s: float) -> tuple[int, Any]:
    """No proxy and no redirect: the text and the key go to this address alone."""
    headers = {"Content-Type": "application/json"} | (
        {"Authorization": f"Bearer {key}"} if key else {}
    )
    deadline = time.monotonic() + wait_s
    try:
        parts = urlsplit(url)
        base = _ROUTE.sub("", parts.path.rstrip("/"))
        if route.startswith("/api/"):
            base = base.removesuffix("/v1")
        elif not _VERSIONED.search(base):
            base += "/v1"
        path = base + route + (f"?{parts.query}" if parts.query else "")
        secure = parts.scheme == "https"
        kind = http.client.HTTPSConnection if secure else http.client.HTTPConnection
        host, port = parts.hostname or "", parts.port or kind.default_port
        with closing(kind(host, port, timeout=min(wait_s, _CONNECT_S))) as connection:
            connection.connect()
            connection.sock.settimeout(wait_s)
            payload = None if body is None else json.dumps(body).encode()
            connection.request("POST" if payload else "GET", path, payload, headers)
            response, content = connection.getresponse(), bytearray()
            while len(content) < _MAX_REPLY_BYTES and (piece := response.read1(2**20)):
                content += piece
                if time.monotonic() > deadline:
                    raise TimeoutError("timed out")
    except (OSError, http.client.HTTPException, ValueError) as error:
        cause = explain(error) if isinstance(error, OSError) else type(error).__name__
        raise ModelError(
            f"no model server answers at {address_of(url)} ({cause})",
            "Start it, or choose a built-in model with `ygg setup`",
        ) from None
    try:
        return response.status, json.loads(content)
    except (ValueError, RecursionError):
        return response.status, None


def models_at(url: str, key: str = "") -> tuple[str, list[str]] | None:
    """The backend that a server speaks, and its models. None if it is no model server."""
    for backend, route, listing, field in (
        ("ollama", "/api/tags", "models", "name"),
        ("openai", "/models", "data", "id"),
    ):
        try:
            _, reply = _request(url, route, key, None, _LIST_S)
            return backend, sorted(str(model[field]) for model in reply[listing])
        except ModelError:
            return None
        except (LookupError, TypeError):
            continue
    return None


class Server:
    batch_size = 32

    def __init__(self, choice: ModelChoice) -> None:
        self._choice = choice
        self._address = address_of(choice.url)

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
        status, reply = _request(
            choice.url, route, choice.key, {"model": choice.model, **body}, _ANSWER_S
        )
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
