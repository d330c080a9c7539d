"""The prompt hook as a tool, which a host calls in the running server in place of a new process.

It is not listed, so no model is offered it.
"""

import json

from ygg.agents.hooks import process
from ygg.agents.mcp.protocol import ToolCall
from ygg.domain.jsontype import Json


def answer(call: ToolCall) -> Json:
    """The arguments are the host's name and its event. The text is what `ygg hook` would print."""
    arguments = ["prompt", "--host", str(call.arguments.get("host", ""))]
    event = json.dumps(call.arguments).encode()
    replies: list[bytes] = []
    process.in_time(lambda deadline: replies.append(process.reply_to(arguments, event, deadline)))
    return call.reply(b"".join(replies).decode())
