"""Handing a hook's input to the daemon unread, and taking the finished reply back.

This finds the daemon without `ygg.system.home`, whose imports (`json`, `pathlib`) take three times
as long as all the rest of a hook.
"""

import os

from ygg.errors import YggError
from ygg.system import loopback
from ygg_sync.locks import is_held

PATH = "/hook"
SEPARATOR = "\0"
# Leaves a frozen daemon's hook the time to read the store itself.
HANDSHAKE_S = 0.4
_VARIABLES = ("YGG_", "AI_LOADOUT_", "HOME", "USERPROFILE")
_FOLDER_VARIABLES = "_PROJECT_DIR"


def read_by_hooks(environ: dict[str, str]) -> dict[str, str]:
    return {
        key: value
        for key, value in environ.items()
        if key.startswith(_VARIABLES) or key.endswith(_FOLDER_VARIABLES)
    }


class Invocation:
    """All that a hook's process knows. `deadline` is the Unix time at which it gives up."""

    def __init__(
        self, deadline: float, cwd: str, arguments: list[str], environ: dict[str, str], stdin: bytes
    ) -> None:
        self.deadline = deadline
        self.cwd = cwd
        self.arguments = arguments
        self.environ = read_by_hooks(environ)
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


def send(invocation: Invocation, home: str) -> tuple[int, bytes]:
    """The daemon's status and reply. The status is 0 if there was no answer."""
    # Without the lock the address is stale, and whoever listens there must not get the token.
    if not is_held(os.path.join(home, "run", "daemon.lock")):
        return 0, b""
    try:
        record = _read(os.path.join(home, "run", "daemon.json"))
        url = "http://" + record.partition('"http://')[2].partition('"')[0]
        token = _read(os.path.join(home, "token"))
        # No limit after the handshake: a daemon that is alive may have the hook's whole time.
        return loopback.post(url, token, PATH, invocation.encode(), None, HANDSHAKE_S)
    except (OSError, ValueError, YggError):
        return 0, b""


def _read(path: str) -> str:
    with open(path, "rb") as file:
        return file.read().decode().strip()
