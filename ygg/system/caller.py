"""The folder, environment, input and output of whoever gave the command that is running.

They are this process's own, except while the daemon runs a command for the thin client. It runs
several at once, so each has its `Call` in a context variable.
"""

import os
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any, NamedTuple

from ygg.system.thin_client import AGENT_VARIABLES


class Call(NamedTuple):
    folder: str
    environ: Mapping[str, str]
    terminals: str
    """The descriptors that are terminals, as digits."""
    printed: list[tuple[int, str]]
    """Each text in order, with the descriptor that it is for."""
    run_operation: Callable[..., Any]


class Agent(NamedTuple):
    """An agent that calls ygg. Either may be empty, if its host does not say."""

    host: str = ""
    session: str = ""
    started_in: str = ""
    """For an MCP server, which outlives a `/clear`: the session in which it was started."""


class Declined(Exception):
    """The command has changed nothing, and needs the caller's own process."""


class NeedsInput(Declined):
    """It can run in the daemon once the caller has sent its standard input."""


CALL: ContextVar[Call | None] = ContextVar("call", default=None)
# Standard input, if the thin client has already read it.
INPUT: ContextVar[bytes | None] = ContextVar("input", default=None)


def environ() -> Mapping[str, str]:
    return call.environ if (call := CALL.get()) else os.environ


def agent() -> Agent | None:
    """The one in whose shell the command runs, if any."""
    variables = environ()
    for name, host in AGENT_VARIABLES.items():
        if value := variables.get(name):
            return Agent(host, value if name.endswith("_ID") else "")
    return None


def needs_own_process() -> None:
    """Raises Declined in the daemon. Call it before anything is changed."""
    if CALL.get():
        raise Declined


def folder() -> str:
    return call.folder if (call := CALL.get()) else os.getcwd()
