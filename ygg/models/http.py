"""The HTTP client for model servers, which speak Ollama's API or OpenAI's.

It uses no proxy and follows no redirect, so a text and a key go to the given server alone.
"""

import http.client
import json
import re
import time
from contextlib import closing
from typing import Any
from urllib.parse import urlsplit

from ygg.errors import explain

_CONNECT_S = 10.0
_MAX_REPLY_BYTES = 16 * 1024 * 1024
# People paste a URL as their server prints it, often with a route at its end.
_ROUTE = re.compile(
    r"/(?:api(?:/chat|/generate|/embed|/embeddings)?|chat/completions|embeddings)\Z"
)
_VERSIONED = re.compile(r"/v\d+\w*(?:/|\Z)")


class NoReply(Exception):
    """The request failed below HTTP. The message says how."""


class SlowReply(NoReply):
    """The server took the connection, but did not finish its reply in time."""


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
    headers = {"Content-Type": "application/json"}
    if key:
        headers["Authorization"] = f"Bearer {key}"
    payload = None if body is None else json.dumps(body).encode()
    deadline, is_connected = time.monotonic() + wait_s, False
    try:
        parts = urlsplit(url)
        secure = parts.scheme == "https"
        kind = http.client.HTTPSConnection if secure else http.client.HTTPConnection
        host, port = parts.hostname or "", parts.port or kind.default_port
        with closing(kind(host, port, timeout=min(wait_s, _CONNECT_S))) as connection:
            connection.connect()
            is_connected = True
            connection.sock.settimeout(wait_s)
            connection.request("POST" if payload else "GET", _target(url, route), payload, headers)
            response = connection.getresponse()
            return response.status, _read_json(response, deadline)
    except (OSError, http.client.HTTPException, ValueError) as error:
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


def _read_json(response: http.client.HTTPResponse, deadline: float) -> Any:
    content = bytearray()
    while len(content) < _MAX_REPLY_BYTES and (piece := response.read1(2**20)):
        content += piece
        if time.monotonic() > deadline:
            raise TimeoutError("timed out")
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        return None
