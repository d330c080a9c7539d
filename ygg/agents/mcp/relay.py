"""Running a tool call as an operation."""

import os
from typing import NamedTuple

from ygg.agents.mcp.protocol import ToolCall
from ygg.client.client import TOOL, Client
from ygg.domain.jsontype import Json
from ygg.errors import Refusal, YggError, explain
from ygg.operations.tools.catalog import only_reads, operation_for
from ygg.system import conversation
from ygg.system.places import projects


class Holder(NamedTuple):
    """A caller with a named token."""

    token_id: str
    read_only: bool
    is_remote: bool = False

    def request_for(self, call: ToolCall, project: str) -> tuple[str, Json]:
        return "read_with_token" if only_reads(call.tool) else "write_with_token", {
            "token_id": self.token_id,
            "tool": call.tool,
            "given": call.arguments,
            "stands_in": project,
            "is_remote": self.is_remote,
        }


def failed(call: ToolCall, error: Exception, holder: Holder | None) -> Json:
    """Any error but a refusal may name this machine's files, or memories that a token hides."""
    if isinstance(error, RecursionError):
        text = "the arguments are nested too deeply"
    elif isinstance(error, Refusal) or (not holder and isinstance(error, YggError | OSError)):
        text = explain(error)
    else:  # Hosts log stderr, and a traceback can quote memory text.
        text = f"ygg failed with {type(error).__name__}. Run `ygg doctor`"
    return call.reply(text, failed=True)


def request_for(call: ToolCall, project: str | None, folder: str | None) -> tuple[str, Json]:
    """The operation and its arguments, for an agent that stands in `project` and `folder`."""
    # A desktop app starts its servers in /, which would confine nothing.
    is_top = folder is not None and os.path.dirname(folder) == folder
    root = os.environ.get("YGG_VAULT_DIR") or (None if is_top else folder)
    return operation_for(call.tool), {
        "tool": call.tool,
        "given": call.arguments,
        "project": project,
        "session": call.session,
        "root": os.path.abspath(os.path.expanduser(root)) if root else None,
    }


def relay(call: ToolCall, folder: str | None, project: str = "", host_root: str = "") -> Json:
    try:
        place = projects.locate(folder, project, host_root=host_root)
        client, started_in = Client(place=place), os.environ.get("CLAUDE_CODE_SESSION_ID")
        # The server keeps that id after /clear, when it names a conversation that is worth finding.
        if started_in and not call.session and conversation.is_latest(client.home, started_in):
            call = call._replace(session=started_in)
        name, arguments = request_for(call, place.project, folder)
        return call.reply(client.call_as(TOOL, name, arguments))
    except Exception as error:
        return failed(call, error, None)


def relay_with_token(call: ToolCall, project: str, holder: Holder) -> Json:
    try:
        client = Client(place=projects.Place())
        return call.reply(client.call_as(TOOL, *holder.request_for(call, project)))
    except Exception as error:
        return failed(call, error, holder)
