"""MCP on standard input and output: one JSON message a line, answered in order, until EOF."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

from ygg.agents.hooks import process
from ygg.agents.mcp import protocol
from ygg.agents.mcp.protocol import ToolCall
from ygg.domain.jsontype import Json
from ygg.errors import YggError

_INTERRUPTED = 130
_MAX_LINE_BYTES = 16 * 1024 * 1024
_SKIP_BYTES = 64 * 1024
_ROOTS_ID = "ygg-roots"


def serve() -> int:
    try:
        # Unbuffered, so that nothing is left to fail at exit when the host has gone.
        with open(sys.stdout.fileno(), "wb", buffering=0, closefd=False) as output:
            StdioServer(output).run(sys.stdin.buffer)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except (BrokenPipeError, ConnectionResetError):
        pass
    return 0


class StdioServer:
    def __init__(self, output: IO[bytes]) -> None:
        self._output = output
        self._has_roots = False
        self._started_in: str | None = None
        with suppress(OSError):
            self._started_in = os.getcwd()
        self._folder = self._started_in
        self._root = ""

    def run(self, input: IO[bytes]) -> None:
        for line in _lines(input):
            if line is None:
                too_long = "the message is larger than the limit of 16 MiB"
                self._send(protocol.error(None, protocol.INVALID_REQUEST, too_long))
                continue
            try:
                message = protocol.decode(line)
            except ValueError:
                self._send(protocol.error(None, protocol.PARSE_ERROR, "the line is not JSON"))
                continue
            if isinstance(message, list) and message:  # A batch, as in version 2025-03-26.
                self._send([reply for each in message if (reply := self._answer(each))])
            else:
                self._send(self._answer(message))
            if isinstance(message, dict) and message.get("method") == "tools/list":
                from ygg.client.client import Client

                # Early, so that the first recall finds the peers' news.
                with suppress(OSError, YggError):
                    Client().wake_link(wait=False)

    def _answer(self, message: Any) -> Json | None:
        outcome = protocol.handle(message, takes_hooks=True)
        if isinstance(outcome, protocol.ToolCall) and outcome.tool == protocol.HOOK_TOOL:
            return _answer_hook(outcome)
        if isinstance(outcome, protocol.ToolCall):
            # Not before: a host that is kept waiting sends its first request without the tools.
            from ygg.agents.mcp.relay import relay

            return relay(outcome, self._folder, host_root=self._root)
        if isinstance(message, dict):
            self._follow_roots(message)
        return outcome

    def _follow_roots(self, message: Json) -> None:
        """An editor starts its servers anywhere, and names the open folders as roots."""
        method = message.get("method")
        if method == "initialize":
            offered = protocol.params_of(message).get("capabilities")
            self._has_roots = isinstance(offered, dict) and "roots" in offered
        elif method in ("notifications/initialized", "notifications/roots/list_changed"):
            if self._has_roots:
                self._send({"jsonrpc": "2.0", "id": _ROOTS_ID, "method": "roots/list"})
        elif method is None and message.get("id") == _ROOTS_ID:
            roots = _folders(message.get("result"))
            here = os.path.join(self._started_in or "", "")
            around = [root for root in roots if here.startswith(os.path.join(root, ""))]
            self._root = max(around, key=len, default="")
            self._folder = self._started_in if around or not roots else roots[0]

    def _send(self, reply: object) -> None:
        pending = json.dumps(reply, separators=(",", ":")).encode() + b"\n" if reply else b""
        while pending:
            pending = pending[self._output.write(pending) :]


def _lines(input: IO[bytes]) -> Iterator[bytes | None]:
    """None stands for a line that was too long to keep."""
    while line := input.readline(_MAX_LINE_BYTES + 1):
        if len(line) <= _MAX_LINE_BYTES:
            if line.strip():
                yield line
            continue
        while line and not line.endswith(b"\n"):
            line = input.readline(_SKIP_BYTES)
        yield None


def _folders(result: Any) -> list[str]:
    from urllib.parse import unquote

    try:
        uris = [root["uri"] for root in result["roots"]]
        paths = [unquote(uri[len("file://") :]) for uri in uris if uri.startswith("file:///")]
    except (TypeError, KeyError, AttributeError):
        return []
    if sys.platform == "win32":
        paths = [path.removeprefix("/") for path in paths]
    return [os.path.realpath(path) for path in paths if os.path.isdir(path)]


def _answer_hook(call: ToolCall) -> Json:
    """The prompt hook as a tool, which spares the host a new process. No model is offered it.

    The arguments are the host's name and its event. The text is what `ygg hook` would print.
    """
    arguments = ["prompt", "--host", str(call.arguments.get("host", ""))]
    event = json.dumps(call.arguments).encode()
    replies: list[bytes] = []
    process.in_time(lambda deadline: replies.append(process.reply_to(arguments, event, deadline)))
    return call.reply(b"".join(replies).decode())
