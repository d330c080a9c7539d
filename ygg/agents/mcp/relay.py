"""Passing a tool call to the daemon or, where there is none, to a child process.

The store's libraries would triple the size of a server that lives as long as its conversation.
"""

import json
import os
import sys
from contextlib import suppress
from typing import Any

from ygg.agents.mcp.catalog import operation_for
from ygg.agents.mcp.protocol import ToolCall
from ygg.client import http, lifecycle
from ygg.client.dispatcher import Dispatcher
from ygg.domain.jsontype import Json
from ygg.errors import YggError, explain
from ygg.system import projects

# Most hosts give up on a tool after a minute.
_ANSWER_S = 25.0


def request_for(call: ToolCall, project: str | None, folder: str | None) -> tuple[str, Json]:
    """The operation and its arguments, for an agent that stands in `project` and `folder`."""
    # A desktop app starts its servers in /, which would confine nothing.
    is_top = folder is not None and os.path.dirname(folder) == folder
    root = os.environ.get("YGG_VAULT_DIR") or (None if is_top else folder)
    return operation_for(call.tool), {
        "tool": call.tool,
        "given": call.arguments,
        "project": project,
        "root": os.path.abspath(os.path.expanduser(root)) if root else None,
    }


def relay(call: ToolCall, folder: str | None, project: str = "") -> Json:
    try:
        name, arguments = request_for(call, project or projects.detect(folder), folder)
        return call.reply(_run(Dispatcher(), name, arguments))
    except YggError as error:
        return call.reply(str(error), failed=True)
    except OSError as error:
        return call.reply(explain(error), failed=True)
    except RecursionError:
        return call.reply("the arguments are nested too deeply", failed=True)


def wake_link() -> None:
    """Start a linked home's daemon early, so that the first recall finds the peers' news."""
    with suppress(OSError, YggError):
        connection = Dispatcher()
        home = connection.home
        may_start = connection.settings["autostart"] == "on" and not connection.engine_url
        if may_start and (home.link / "peers.json").exists() and not home.daemon_lock.is_held():
            lifecycle.spawn(home)


def _run(connection: Dispatcher, name: str, arguments: Json) -> Any:
    try:
        return connection.call_daemon(name, arguments, timeout_s=_ANSWER_S)
    except (http.DaemonUnreachable, http.Interrupted):
        # Every tool is idempotent, so one that the daemon may have run can be run again.
        if connection.engine_url:
            raise
    return _in_child(connection, name, arguments)


def _in_child(connection: Dispatcher, name: str, arguments: Json) -> Any:
    import subprocess

    try:
        child = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=json.dumps([str(connection.home.path), name, arguments]).encode(),
            stdout=subprocess.PIPE,
            timeout=_ANSWER_S,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        answer = json.loads(child.stdout)
    except (subprocess.TimeoutExpired, ValueError):
        raise YggError(
            "the store gave no answer, and whether anything was saved is unknown. "
            "Try again, or run `ygg doctor`"
        ) from None
    if "error" in answer:
        raise YggError(answer["error"])
    return answer["data"]


def _be_the_child() -> None:
    home, name, arguments = json.load(sys.stdin.buffer)
    try:
        answer = {"data": Dispatcher(home).call_here(name, arguments)}
    except YggError as error:
        answer = {"error": str(error)}
    except Exception as error:  # Hosts log stderr, and a traceback can quote memory text.
        answer = {"error": f"ygg failed with {type(error).__name__}. Run `ygg doctor`"}
    json.dump(answer, sys.stdout)


if __name__ == "__main__":
    _be_the_child()
