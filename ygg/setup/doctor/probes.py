"""Running what a host would run, as it would."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ygg.errors import YggError
from ygg.setup.install import launch

_HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "doctor"}}
_MESSAGES = (
    {"id": 1, "method": "initialize", "params": _HELLO},
    {"method": "notifications/initialized"},
    {"id": 2, "method": "tools/list"},
)
_COMPLAINT = "ygg hook: "


def count_tools(command: Sequence[str], variables: Mapping[str, str]) -> int:
    """Raises YggError unless the server completes a handshake and lists its tools."""
    requests = "".join(json.dumps({"jsonrpc": "2.0", **each}) + "\n" for each in _MESSAGES)
    done = launch.run(command, stdin=requests, variables=variables)
    with suppress(ValueError, LookupError, TypeError):
        replies = {reply["id"]: reply for reply in map(json.loads, done.stdout.splitlines())}
        if replies[1]["result"] and (tools := replies[2]["result"]["tools"]):
            return len(tools)
    raise YggError(f"the server does not answer: {launch.last_words(done)}")


def run_hook(command: Sequence[str], variables: Mapping[str, str], *, is_json: bool = True) -> str:
    """Raises YggError if it cannot run. A hook exits 0 even so, and this returns its complaint."""
    event = json.dumps({"cwd": str(Path.home()), "prompt": ""})
    done = launch.run(command, stdin=event, variables=variables)
    if done.returncode:
        raise YggError(f"the hook does not run: {launch.last_words(done)}")
    try:
        if is_json:
            json.loads(done.stdout or "{}")
    except ValueError:
        raise YggError("the hook's reply is not JSON") from None
    return done.stderr.partition(_COMPLAINT)[2].strip()
