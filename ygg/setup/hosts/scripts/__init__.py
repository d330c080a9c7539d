"""For a host with no usable hook commands: a JavaScript file that it loads, and that runs them.

Each is the line that says how to start ygg, then `ask.js`, then the host's own source.
"""

import json
from collections.abc import Mapping
from importlib import resources
from pathlib import Path

from ygg.agents.hosts import Script
from ygg.setup import launch

MARK = "// Written by ygg, and removed by `ygg uninstall`. Edits are overwritten."
_IMPORTS = 'import { execFile } from "node:child_process";'
_LAUNCH = "const ygg = "


def stop_script_beside(path: Path) -> Path:
    return path.with_stem(f"{path.stem}-stop")


def content(host: str, script: Script, variables: Mapping[str, str], *, stop: bool) -> bytes:
    suffix = "-stop" if stop else ""
    about = {
        "command": launch.command(),
        "env": dict(variables),
        "host": host,
        "id": f"ygg{suffix}",
    }
    parts = [
        f"{MARK}\n{_IMPORTS}",
        f"{_LAUNCH}{json.dumps(about)};",
        *map(_source, ["ask", *script.shared, script.source + suffix]),
        script.ending,
    ]
    return ("\n\n".join(filter(None, parts)) + "\n").encode()


def is_ours(content: bytes) -> bool:
    return MARK.encode() in content[:200]


def launch_of(content: bytes) -> tuple[list[str], dict[str, str]]:
    """The command and the variables in a script. Raises ValueError if it was edited."""
    try:
        line = content.decode().split(_LAUNCH)[1].splitlines()[0]
        found = json.loads(line.removesuffix(";"))
        return list(found["command"]), dict(found["env"])
    except (LookupError, TypeError) as error:
        raise ValueError(str(error)) from None


def _source(name: str) -> str:
    return (resources.files(__name__) / f"{name}.js").read_text("utf-8").strip()
