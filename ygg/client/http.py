"""One JSON request to the daemon."""

import json
from typing import Any

from ygg.errors import Interrupted, from_status
from ygg.system import loopback

_OK = 200


def post(
    url: str,
    token: str,
    path: str,
    body: object,
    timeout_s: float | None,
    handshake_s: float = loopback.HANDSHAKE_S,
) -> Any:
    """The reply's `data`. Raises the error that the daemon reported."""
    payload = json.dumps(body).encode()
    status, reply = loopback.post(url, token, path, payload, timeout_s, handshake_s)
    try:
        result = json.loads(reply)["data" if status == _OK else "error"]
    except (ValueError, LookupError, TypeError):
        raise Interrupted(f"no answer from {url}: the reply is not a daemon's") from None
    if status != _OK:
        raise from_status(status, str(result))
    return result
