"""The HTTP client for the daemon: one POST and its reply.

Hooks use it on every prompt, so it imports neither `http.client` nor `socket`: either takes longer
to load than all the rest of a hook.
"""

import _socket

from ygg.errors import DaemonUnreachable, Interrupted, Refusal

MAX_REQUEST_BYTES = 16 * 1024 * 1024
# A daemon that has not accepted a request by now is taken to be frozen.
HANDSHAKE_S = 3.0
USER_AGENT = "ygg"
_CHUNK_BYTES = 256 * 1024
_END_OF_HEAD = b"\r\n\r\n"
_CONTINUE = 100


def post(
    url: str, token: str, path: str, body: bytes, timeout_s: float | None, handshake_s: float
) -> tuple[int, bytes]:
    """The status and the body of the reply. Raises DaemonUnreachable or Interrupted."""
    if len(body) > MAX_REQUEST_BYTES:
        raise Refusal("the request is larger than the limit of 16 MiB")
    authority = url.removeprefix("http://").removesuffix("/")
    host, _, port = authority.rpartition(":")
    if not (url.startswith("http://") and host and "/" not in host and port.isdecimal()):
        raise Refusal(f"{url} is not a daemon's URL, such as http://127.0.0.1:42069")
    head = (
        f"POST {path} HTTP/1.1\r\nHost: {authority}\r\nAuthorization: Bearer {token}\r\n"
        f"User-Agent: {USER_AGENT}\r\n"
        # The body follows only a sign of life, so a frozen daemon cannot run it when it wakes.
        f"Content-Length: {len(body)}\r\nExpect: 100-continue\r\nConnection: close\r\n\r\n"
    )
    failure: type[Exception] = DaemonUnreachable
    connection = None
    try:
        connection = _socket.socket(_socket.AF_INET6 if "[" in host else _socket.AF_INET)
        connection.settimeout(min(handshake_s, timeout_s or handshake_s))
        connection.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
        connection.connect((host.strip("[]").encode(), int(port)))
        connection.sendall(head.encode())
        received = bytearray()
        status, reply = _read_reply(connection, received)
        if status != _CONTINUE:
            return status, reply
        failure = Interrupted
        connection.settimeout(timeout_s)
        connection.sendall(body)
        return _read_reply(connection, received)
    except (OSError, OverflowError, ValueError, IndexError) as error:
        plain = "it timed out" if isinstance(error, TimeoutError) else "the connection ended"
        cause = getattr(error, "strerror", None) or plain
        raise failure(f"no answer from {url}: {cause}") from None
    finally:
        if connection:
            connection.close()


def _read_reply(connection: _socket.socket, received: bytearray) -> tuple[int, bytes]:
    """Takes one reply from the front of `received`, reading more as needed."""

    def read_more() -> None:
        if not (chunk := connection.recv(_CHUNK_BYTES)):
            raise ConnectionError
        received.extend(chunk)

    while (end := received.find(_END_OF_HEAD)) < 0:
        read_more()
    head, start = bytes(received[:end]).lower(), end + len(_END_OF_HEAD)
    length = int(head.partition(b"\r\ncontent-length:")[2].partition(b"\r")[0] or 0)
    while len(received) < start + length:
        read_more()
    reply = bytes(received[start : start + length])
    del received[: start + length]
    return int(head.split()[1]), reply
