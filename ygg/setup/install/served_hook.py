"""The prompt hook as a call to the host's running MCP server, which spares each prompt a process.

An HTTP hook would do that too, but needs the token in a settings file, and fails without a daemon.
"""

import re
from contextlib import suppress
from typing import Any

from ygg.agents.mcp.protocol import HOOK_TOOL
from ygg.domain.jsontype import Json
from ygg.errors import YggError
from ygg.setup.install import launch
from ygg.setup.install.hosts import SERVER, Host, all_hosts
from ygg.system.home import Home
from ygg.system.settings import Settings
from ygg_sync import programs

KEYS = ("server", "tool", "input")
DESCRIPTION = f"a call to the MCP server {SERVER}"
_EVENT_FIELDS = ("session_id", "cwd", "prompt", "source")
_VERSION_WAIT_S = 20.0


def handler(host: Host) -> Json:
    given = {"host": host.key, **{field: f"${{{field}}}" for field in _EVENT_FIELDS}}
    return {"type": "mcp_tool", "server": SERVER, "tool": HOOK_TOOL, "input": given}


def is_ours(found: Any) -> bool:
    return isinstance(found, dict) and found.get("tool") == HOOK_TOOL


def suits(host: Host, home: Home) -> bool:
    """Whether every program that reads the host's hooks is known to understand one."""
    form = host.about.hooks
    return bool(
        form
        and form.served_since
        and Settings(home)["served_hook"] == "on"
        and not any(other.key in form.also_run_by and other.is_found() for other in all_hosts())
        and _version(host) >= form.served_since
    )


def _version(host: Host) -> tuple[int, ...]:
    """Empty if it cannot be told."""
    with suppress(YggError):
        if program := programs.find(host.about.program):
            said = launch.run([program, "--version"], timeout_s=_VERSION_WAIT_S).stdout
            if found := re.match(r"(\d+)\.(\d+)\.(\d+)", said):
                return tuple(map(int, found.groups()))
    return ()
