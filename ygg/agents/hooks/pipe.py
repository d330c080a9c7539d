"""Handing a hook's input to the daemon unread, and taking the finished reply back.

This repeats a little of `ygg.system.home` and `ygg.client.http`. What those import (`json`, `re`,
`pathlib`, `socket`, `typing`) takes three times as long as all the rest of a hook.
"""

import _socket
import os

from ygg.system.locks import Lock

PATH = "/hook"
SEPARATOR = "\0"
# Leaves a frozen daemon's hook the time to read the store itself.
HANDSHAKE_S = 0.4
_VARIABLES = ("YGG_", "AI_LOADOUT_", "HOME", "USERPROFILE")
_CHUNK_BYTES = 65536


class Invocation:
    """All that a hook's process knows. `deadline` is the Unix time at which it gives up."""

    def __init__(
        self, deadline: float, cwd: str, arguments: list[str], environ: dict[str, str], stdin: bytes
    ) -> None:
        self.deadline = deadline
        self.cwd = cwd
        self.arguments = arguments
        self.environ = {key: value for key, value in environ.items() if key.startswith(_VARIABLES)}
        self.stdin = stdin

    def encode(self) -> bytes:
        """Its size, then fields that cannot hold the separator, then the input."""
        variables = [f"{key}={value}" for key, value in self.environ.items()]
        fields = [str(self.deadline), self.cwd, " ".join(self.arguments), *variables]
        head = SEPARATOR.join(fields).encode(errors="surrogatepass")
        return b"%d\n%b%b" % (len(head), head, self.stdin)

    @classmethod
    def decode(cls, body: bytes) -> "Invocation":
        """Raises ValueError."""
        size, _, rest = body.partition(b"\n")
        head, stdin = rest[: int(size)].decode(errors="surrogatepass"), rest[int(size) :]
        deadline, cwd, arguments, *variables = head.split(SEPARATOR)
        environ = dict(variable.split("=", 1) for variable in variables)
        return cls(float(deadline), cwd, arguments.split(), environ, stdin)


def hand_over(invocation: Invocation) -> tuple[int, bytes]:
    """The daemon's status and reply. The status is 0 if there was no answer."""
    home = os.path.expanduser(os.environ.get("YGG_HOME") or "~/.yggdrasil")
    # Without the lock the address is stale, and whoever listens there must not get the token.
    if not Lock(os.path.join(home, "run", "daemon.lock")).is_held():
        return 0, b""
    try:
        record = _read(os.path.join(home, "run", "daemon.json"))
        address = record.partition('"http://')[2].partition('"')[0]
        return _post(address, _read(os.path.join(home, "token")), invocation.encode())
    except (OSError, ValueError):
        return 0, b""


def _read(path: str) -> str:
    with open(path, "rb") as file:
        return file.read().decode().lstrip("\ufeff").strip()


def _post(address: str, token: str, body: bytes) -> tuple[int, bytes]:
    host, _, port = address.rpartition(":")
    head = (
        f"POST {PATH} HTTP/1.1\r\nHost: {address}\r\nAuthorization: Bearer {token}\r\n"
        f"Content-Length: {len(body)}\r\nExpect: 100-continue\r\nConnection: close\r\n\r\n"
    )
    connection = _socket.socket(_socket.AF_INET6 if "[" in host else _socket.AF_INET)
    try:
        connection.settimeout(HANDSHAKE_S)
        connection.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
        connection.connect((host.strip("[]").encode(), int(port)))
        connection.sendall(head.encode())
        received = connection.recv(_CHUNK_BYTES)
        connection.settimeout(None)  # The daemon is alive, and may have the hook's whole time.
        connection.sendall(body)
        while chunk := connection.recv(_CHUNK_BYTES):
            received += chunk
    finally:
        connection.close()
    _, reply_head, reply = received.split(b"\r\n\r\n", 2)
    is_whole = b"content-length: %d" % len(reply) in reply_head.lower().split(b"\r\n")
    return (int(reply_head.split(b" ", 2)[1]), reply) if is_whole else (0, b"")
