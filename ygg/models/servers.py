"""Talking to a model server, in Ollama's API or OpenAI's, and embedding on one.

It uses no proxy and follows no redirect, so a text and a key go to the given server alone.
"""

import json
import math
import re
import time
from collections.abc import Sequence
from contextlib import closing
from datetime import UTC
from email.utils import parsedate_to_datetime
from http import client
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from ygg.errors import explain
from ygg.models.catalog import ModelChoice, ModelError, ModelMissing, TextRefused

if TYPE_CHECKING:
    from ygg.models.vectors import Floats

_CONNECT_S = 10.0
# A server may first have to load the model.
_ANSWER_S = 120.0
_LIST_S = 1.5
_CHECK_URL = "Check embed_url and embed_backend, or run `ygg setup`"
_MAX_REPLY_BYTES = 16 * 1024 * 1024
_BUSY = (429, 503)
_ATTEMPTS = 4
# Someone may be watching, so a longer pause is reported instead of sat out.
_LONGEST_SLEEP_S = 60.0
# A mistaken header must not turn the model off for days.
_LONGEST_PAUSE_S = 3600.0
# People paste a URL as their server prints it, often with a route at its end.
_ROUTE = re.compile(
    r"/(?:api(?:/chat|/generate|/embed|/embeddings)?|chat/completions|embeddings)\Z"
)
_VERSIONED = re.compile(r"/v\d+\w*(?:/|\Z)")

# For each server that sent Retry-After, the monotonic time before which it is not asked again.
_not_before: dict[str, float] = {}


class NoReply(Exception):
    """The request got no usable reply. The message says how."""


class SlowReply(NoReply):
    """The server took the connection, but did not finish its reply in time."""


class ToldToWait(NoReply):
    """The server's Retry-After is longer than the caller can wait."""


def address_of(url: str) -> str:
    """Fit to show: without a user, a password or a query."""
    return re.sub(r"(?<=://)[^/]*@", "", url).partition("?")[0].rstrip("/")


def without_route(url: str) -> str:
    return _ROUTE.sub("", url.rstrip("/"))


def is_versioned(url: str) -> bool:
    """Whether the path has a part such as /v1, as OpenAI's API does."""
    return bool(_VERSIONED.search(urlsplit(url).path))


def request(url: str, route: str, key: str, body: object, wait_s: float) -> tuple[int, Any]:
    """POST `body`, or GET if it is None. Returns the status, and the JSON reply or None."""
    patience_s = min(wait_s, _LONGEST_SLEEP_S)
    for _ in range(_ATTEMPTS):
        pause_s = _not_before.get(url, 0.0) - time.monotonic()
        if pause_s > patience_s:
            raise ToldToWait(f"is busy, and asks to wait {math.ceil(pause_s)} s")
        if pause_s > 0:
            time.sleep(pause_s)
            patience_s -= pause_s
        status, reply, retry_after = _exchange(url, route, key, body, wait_s)
        if status not in _BUSY or (asked_s := _seconds(retry_after)) is None:
            break
        _not_before[url] = time.monotonic() + min(asked_s, _LONGEST_PAUSE_S)
    return status, reply


def _seconds(retry_after: str) -> float | None:
    """The header holds a number of seconds, or a date."""
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", retry_after.strip()):
        return float(retry_after)
    try:
        date = parsedate_to_datetime(retry_after)
    except (ValueError, OverflowError):
        return None
    return date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time.time()


def _exchange(url: str, route: str, key: str, body: object, wait_s: float) -> tuple[int, Any, str]:
    headers = {"Content-Type": "application/json"}
    if key:
        headers["Authorization"] = f"Bearer {key}"
    payload = None if body is None else json.dumps(body).encode()
    deadline, is_connected = time.monotonic() + wait_s, False
    try:
        parts = urlsplit(url)
        secure = parts.scheme == "https"
        kind = client.HTTPSConnection if secure else client.HTTPConnection
        host, port = parts.hostname or "", parts.port or kind.default_port
        with closing(kind(host, port, timeout=min(wait_s, _CONNECT_S))) as connection:
            connection.connect()
            is_connected = True
            connection.sock.settimeout(wait_s)
            connection.request("POST" if payload else "GET", _target(url, route), payload, headers)
            response = connection.getresponse()
            retry_after = response.getheader("Retry-After", "")
            return response.status, _read_json(response, deadline), retry_after
    except (OSError, client.HTTPException, ValueError) as error:
        cause = explain(error) if isinstance(error, OSError) else type(error).__name__
        is_slow = is_connected and isinstance(error, TimeoutError)
        raise (SlowReply if is_slow else NoReply)(cause) from None


def _target(url: str, route: str) -> str:
    """Ollama's routes start with /api/. OpenAI's stand below a version."""
    parts = urlsplit(url)
    base = without_route(parts.path)
    if route.startswith("/api/"):
        base = base.removesuffix("/v1")
    elif not is_versioned(url):
        base += "/v1"
    return base + route + (f"?{parts.query}" if parts.query else "")


def _read_json(response: client.HTTPResponse, deadline: float) -> Any:
    content = bytearray()
    while len(content) < _MAX_REPLY_BYTES and (piece := response.read1(2**20)):
        content += piece
        if time.monotonic() > deadline:
            raise TimeoutError("timed out")
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        return None


def models_at(url: str, key: str = "") -> tuple[str, list[str]] | None:
    """The backend that a server speaks, and its models. None if it is no model server."""
    for backend, route, listing, field in (
        ("ollama", "/api/tags", "models", "name"),
        ("openai", "/models", "data", "id"),
    ):
        try:
            _, reply = request(url, route, key, None, _LIST_S)
            return backend, sorted(str(model[field]) for model in reply[listing])
        except NoReply:
            return None
        except (LookupError, TypeError):
            continue
    return None


class Server:
    """Embeds on a model server."""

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
        body = {"model": choice.model, **body}
        try:
            status, reply = request(choice.url, route, choice.key, body, _ANSWER_S)
        except ToldToWait as error:
            raise ModelError(f"{address} {error}", "ygg tries again by itself") from None
        except NoReply as error:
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
