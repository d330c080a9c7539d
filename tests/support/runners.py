"""A stand-in for `claude`: it saves each line of TASK through the server, and runs the hooks."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.agents import StdioServer


def fire(event):
    hooks = json.loads((Path.home() / ".claude" / "settings.json").read_text())["hooks"]
    payload = json.dumps({"hook_event_name": event, "session_id": "job", "cwd": os.getcwd()})
    for hook in hooks[event][0]["hooks"]:
        subprocess.run(hook["command"], shell=True, input=payload, text=True, check=True)


def main():
    entry = json.loads((Path.home() / ".claude.json").read_text())["mcpServers"]["yggdrasil"]
    with StdioServer(os.environ, command=[entry["command"], *entry["args"][:-1]]) as server:
        print(server.call("ygg_recall", query="kiln"))
        for line in os.environ["TASK"].splitlines():
            project, _, content = line.rpartition(": ")
            server.call("ygg_remember", content=content, **{"project": project} if project else {})
    fire("Stop")
    fire("SessionEnd")


if __name__ == "__main__" and "--version" not in sys.argv:
    main()
