"""Who made a change: a person, an agent or an import."""

from typing import Literal, NamedTuple

from ygg_sync.change import Change

By = Literal["person", "agent", "import"]
FIELD = "origin"
"""An agent's change has it, as `agent HOST CONVERSATION`. The last two may be empty."""
IMPORT_NODE = "import"
"""Stands for the machine's name, so that two machines which import one file write equal changes."""
MCP_SOURCE = "ygg-mcp"
REMOTE_HOST = "remote"
"""Stands for the host of an agent that called at a public address."""


class Origin(NamedTuple):
    by: By = "person"
    host: str = ""
    conversation: str = ""
    """A hash of the host's session id."""

    @classmethod
    def parse(cls, text: str) -> "Origin":
        by, host, conversation, *_ = f"{text}  ".split(" ")
        if by == "agent":
            return cls("agent", host, conversation)
        return cls("import" if by == "import" else "person")

    def __str__(self) -> str:
        return " ".join(self).rstrip()


def written_in(change: Change) -> str:
    """As `Origin.parse` takes it. Empty for a person."""
    if change.node == IMPORT_NODE:
        return "import"
    if isinstance(given := change.set.get(FIELD), str) and given.startswith("agent"):
        return given
    # Before changes had the field, only a new memory's source told.
    return "agent" if change.set.get("source") == MCP_SOURCE else ""
