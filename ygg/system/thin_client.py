"""The thin client: finding the daemon, posting to it, and handing it a whole hook or command.

A short command's time is mostly imports, so the daemon runs it and this process prints the result.
For the same reason, this module avoids importing `json`, `pathlib`, `socket` and `typing`.
"""

import _socket
import os
import sys

from ygg.errors import DaemonUnreachable, Interrupted, Refusal, from_status
from ygg_sync.locks import is_held

MAX_REQUEST_BYTES = 16 * 1024 * 1024
# Enough to tell that a text is over its limit, even in UTF-32, without reading an endless pipe.
MAX_INPUT_BYTES = 2 * 1024 * 1024
# A daemon that has not accepted a request by now is taken to be frozen.
HANDSHAKE_S = 3.0
# Shorter for an invocation, which then runs in the caller: a hook needs the time to read the store.
INVOCATION_HANDSHAKE_S = 0.4
READ_S = 60.0
USER_AGENT = "ygg"
HOOK_PATH, COMMAND_PATH = "/hook", "/command"
OK, DECLINED, NEEDS_INPUT = 200, 409, 428
UNKNOWN_OUTCOME = "Whether it was done is unknown; try again"

# These verbs print only through `ygg.cli.output`, and read only through `options.read_input`.
# A write is the last thing that each does, so one that the daemon declines has changed nothing.
_READING_VERBS = ("list", "show", "search", "recall", "bootstrap", "history", "relations", "stats")
_READING_PAIRS = (["chats", "list"], ["chats", "search"], ["chats", "show"], ["project", "list"])
_WRITING_VERBS = (
    *("remember", "edit", "revert", "delete", "undo", "tag"),
    *("pin", "unpin", "archive", "unarchive", "supersede", "relate", "unrelate"),
)
_SENT_VARIABLES = ("YGG_", "AI_LOADOUT_", "HOME", "USERPROFILE", "TZ", "GIT_CONFIG_", "XDG_CONFIG_")
_TERMINAL_VARIABLES = ("TERM", "NO_COLOR", "COLUMNS")
# These decide which instruction files a host loads.
_HOST_VARIABLES = (
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "GEMINI_CLI_HOME",
    "CLAUDE_CODE_DISABLE_",
    "OPENCODE_DISABLE_",
)
# Each host sets its own for the commands that its agent runs. An _ID names the session.
AGENT_VARIABLES = {
    "CODEX_THREAD_ID": "codex",
    "CLAUDE_CODE_SESSION_ID": "claude",
    "GEMINI_CLI": "gemini",
    "QWEN_CODE": "qwen",
    "OPENCODE": "opencode",
    "CURSOR_AGENT": "cursor",
}
_CHUNK_BYTES = 256 * 1024
_END_OF_HEAD = b"\r\n\r\n"
_NEVER_IN_UTF8 = b"\xff"
_CONTINUE, _FAILED = 100, 500


def home_folder(chosen: "str | os.PathLike[str] | None") -> str:
    return os.path.realpath(os.path.expanduser(chosen or "~/.yggdrasil"))


def daemon_address(home: str) -> tuple[str, int] | None:
    """The URL and process id that `Home.record_daemon` wrote, while that daemon runs."""
    # Without the lock the address is stale, and whoever listens there must not get the token.
    if not is_held(os.path.join(home, "run", "daemon.lock")):
        return None
    record = _read(os.path.join(home, "run", "daemon.json"))
    # A copied home brings the original's record with it.
    if f'"home": {_as_json(home)}' not in record:
        return None
    _, _, _, url, _, _, pid, *_ = record.split('"')
    return url, int(pid.strip(":, "))


def _as_json(text: str) -> str:
    if text.isascii() and text.isprintable() and '"' not in text:
        return '"' + text.replace("\\", "\\\\") + '"'
    import json

    return json.dumps(text)


def token(home: str) -> str:
    """The bearer token, or an empty string before the daemon's first start."""
    return _read(os.path.join(home, "token"))


def _read(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return file.read().decode().strip()
    except (OSError, ValueError):
        return ""


def is_sent(variable: str) -> bool:
    is_setting = variable.startswith(_SENT_VARIABLES) or variable.endswith("_PROJECT_DIR")
    is_named = variable in AGENT_VARIABLES or variable in _TERMINAL_VARIABLES
    return is_setting or is_named or variable.startswith(_HOST_VARIABLES)


def sent_variables(environ: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in environ.items() if is_sent(key)}


class Invocation:
    """All that the caller's process knows. `deadline` is the Unix time at which a hook gives up."""

    def __init__(
        self, deadline: float, cwd: str, arguments: list[str], environ: dict[str, str], stdin: bytes
    ) -> None:
        self.deadline = deadline
        self.cwd = cwd
        self.arguments = arguments
        self.environ = sent_variables(environ)
        self.stdin = stdin

    def encode(self) -> bytes:
        """The size of the fields, the fields, then the input. An empty field ends the variables."""
        variables = [f"{key}={value}" for key, value in self.environ.items()]
        fields = [str(self.deadline), self.cwd, *variables, "", *self.arguments]
        head = "\0".join(fields).encode(errors="surrogatepass")
        return b"%d\n%b%b" % (len(head), head, self.stdin)

    @classmethod
    def decode(cls, body: bytes) -> "Invocation":
        """Raises ValueError."""
        size, _, rest = body.partition(b"\n")
        head, stdin = rest[: int(size)].decode(errors="surrogatepass"), rest[int(size) :]
        deadline, cwd, *fields = head.split("\0")
        end = fields.index("")
        environ = dict(variable.split("=", 1) for variable in fields[:end])
        return cls(float(deadline), cwd, fields[end + 1 :], environ, stdin)

    def send(self, home: str, path: str, timeout_s: float | None = None) -> tuple[int, bytes]:
        """The daemon's status and reply; 0 if it did not get the request. Raises Interrupted."""
        if not (address := daemon_address(home)):
            return 0, b""
        try:
            body = self.encode()
            return post(address[0], token(home), path, body, timeout_s, INVOCATION_HANDSHAKE_S)
        except (DaemonUnreachable, Refusal):
            return 0, b""


def can_be_served(arguments: list[str]) -> bool:
    """Not help, which click prints by itself."""
    is_listed = bool(arguments) and arguments[0] in _READING_VERBS + _WRITING_VERBS
    is_listed = is_listed or arguments[:2] in _READING_PAIRS
    return is_listed and not any(word.startswith(("-h", "--help")) for word in arguments)


def folder_id(folder: str) -> str:
    found = os.stat(folder)
    return f"{found.st_dev}-{found.st_ino}"


def run_in_daemon(arguments: list[str]) -> bytes | None:
    """Exits with the command's code, or returns if this process has to run it.

    It then returns standard input, if it has read that.
    """
    is_special = os.environ.get("YGG_ENGINE_URL", "").strip() or os.environ.get("YGG_DEBUG")
    terminals = "".join(str(descriptor) for descriptor in range(3) if os.isatty(descriptor))
    # A Windows console shows neither colours nor UTF-8 that are written to it as bytes.
    if not can_be_served(arguments) or is_special or (os.name == "nt" and terminals.strip("0")):
        return None
    home, stdin = home_folder(os.environ.get("YGG_HOME")), None
    writes = arguments[0] in _WRITING_VERBS
    timeout_s = None if writes else READ_S
    try:
        invocation = Invocation(0, os.getcwd(), arguments, dict(os.environ), b"")
        if "1" in terminals:
            invocation.environ.setdefault("COLUMNS", str(os.get_terminal_size(1).columns))
        path = f"{COMMAND_PATH}?folder={folder_id(invocation.cwd)}&terminals={terminals}"
        status, reply = invocation.send(home, path, timeout_s)
        if status == NEEDS_INPUT and sys.stdin:
            invocation.stdin = stdin = sys.stdin.buffer.read(MAX_INPUT_BYTES)
            status, reply = invocation.send(home, f"{path}&input", timeout_s)
        if status == _FAILED:
            raise Interrupted("the daemon failed; see `ygg logs`")
    except Interrupted as error:
        if not writes:
            return stdin
        status, reply = OK, encode_result(1, [(2, f"✗ {error}. {UNKNOWN_OUTCOME}\n")])
    except OSError:  # The folder was removed, or the input cannot be read.
        return stdin
    if status == OK:
        os._exit(_print_result(reply))  # Taking the modules down in order would add a tenth.
    return stdin


def encode_result(code: int, printed: list[tuple[int, str]]) -> bytes:
    """The exit code, then each text after its descriptor."""
    fields = [str(code), *(f"{descriptor}{text}" for descriptor, text in printed)]
    lines = (field.replace("\n", os.linesep) for field in fields)
    return _NEVER_IN_UTF8.join(each.encode(errors="backslashreplace") for each in lines)


def _print_result(reply: bytes) -> int:
    code, *printed = reply.split(_NEVER_IN_UTF8)
    try:
        for each in printed:
            write(int(each[:1]), each[1:])
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            write(2, f"✗ {error.strerror}\n".encode())
        return 1
    return int(code)


def write(descriptor: int, content: bytes) -> None:
    while content:
        content = content[os.write(descriptor, content) :]


def post_json(
    url: str, token: str, path: str, body: object, timeout_s: float | None, handshake_s: float
) -> object:
    """The reply's `data`. Raises the error that the daemon reported."""
    import json

    status, reply = post(url, token, path, json.dumps(body).encode(), timeout_s, handshake_s)
    try:
        result = json.loads(reply)["data" if status == OK else "error"]
    except (ValueError, LookupError, TypeError):
        raise Interrupted(f"no answer from {url}: the reply is not a daemon's") from None
    if status != OK:
        raise from_status(status, str(result))
    return result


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
