"""One JSON request to the daemon. `http.client` alone takes a third of a hook's time to import."""

import json
import re
import socket
from io import BufferedReader
from typing import Any

from ygg.errors import Refusal, YggError, from_status

MAX_REQUEST_BYTES = 16 * 1024 * 1024
# A daemon that has not accepted a request by now is taken to be frozen.
HANDSHAKE_S = 3.0
_URL = re.compile(r"http://(\[[0-9a-fA-F:]+\]|[^/:\[\]]+):([0-9]{1,5})/?")


class DaemonUnreachable(YggError):
    """The request's body was never sent, so it is safe to run it elsewhere."""


class Interrupted(YggError):
    """The request was sent and no answer came."""


def post(
    url: str,
    token: str,
    path: str,
    body: object,
    timeout_s: float | None,
    handshake_s: float = HANDSHAKE_S,
) -> Any:
    """The reply's `data`. Raises the error that the daemon reported."""
    payload = json.dumps(body).encode()
    if len(payload) > MAX_REQUEST_BYTES:
        raise Refusal("the request is larger than the limit of 16 MiB")
    address = _URL.fullmatch(url)
    if not address:
        raise Refusal(f"{url} is not a daemon's URL, such as http://127.0.0.1:42069")
    head = (
        f"POST {path} HTTP/1.1\r\nHost: {address[1]}:{address[2]}\r\n"
        f"Authorization: Bearer {token}\r\nContent-Type: application/json\r\n"
        # The body follows only a sign of life, so a frozen daemon cannot run it when it wakes.
        f"Content-Length: {len(payload)}\r\nExpect: 100-continue\r\nConnection: close\r\n\r\n"
    )
    sent = False
    try:
        with socket.socket(socket.AF_INET6 if "[" in address[1] else socket.AF_INET) as connection:
            connection.settimeout(min(handshake_s, timeout_s or handshake_s))
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.connect((address[1].strip("[]").encode(), int(address[2])))
            connection.sendall(head.encode())
            with connection.makefile("rb") as reply:
                status, length = _read_head(reply)
                if status == 100:
                    sent = True
                    connection.settimeout(timeout_s)
                    connection.sendall(payload)
                    status, length = _read_head(reply)
                answer = json.loads(reply.read(length))
                result = answer["data" if status == 200 else "error"]
    except (OSError, OverflowError, ValueError, LookupError, TypeError) as error:
        cause = getattr(error, "strerror", None) or (
            "it timed out" if isinstance(error, TimeoutError) else "the connection ended"
        )
        raise (Interrupted if sent else DaemonUnreachable)(
            f"no answer from {url}: {cause}"
        ) from None
    if status != 200:
        raise from_status(status, str(result))
    return result


def _read_head(reply: BufferedReader) -> tuple[int, int]:
    status, length = int(reply.readline(1024).split()[1]), -1
    while line := reply.readline(8192).strip():
        name, _, value = line.partition(b":")
        if name.lower() == b"content-length":
            length = int(value)
    return status, length
