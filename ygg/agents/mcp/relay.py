"""Running a tool call as an operation."""

import os

from ygg.agents.mcp.protocol import ToolCall
from ygg.client.client import TOOL, Client
from ygg.domain.jsontype import Json
from ygg.errors import YggError, explain
from ygg.operations.tools.catalog import operation_for
from ygg.system import conversation
from ygg.system.places import projects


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
    except (YggError, OSError) as error:
        return call.reply(explain(error), failed=True)
    except RecursionError:
        return call.reply("the arguments are nested too deeply", failed=True)
    except Exception as error:  # Hosts log stderr, and a traceback can quote memory text.
        return call.reply(f"ygg failed with {type(error).__name__}. Run `ygg doctor`", failed=True)
