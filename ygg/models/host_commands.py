"""How each agent's own command answers one question, with no tools, hooks or saved conversation."""

import json
import os
import tomllib
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ygg.errors import YggError
from ygg.system import textfiles
from ygg_sync import atomic

# It takes the place of the agent's own prompt, which is thousands of tokens about its tools.
_ROLE = "You have no tools. Answer with JSON alone."
_CODEX_FEATURES = """hooks shell_tool unified_exec apps plugins multi_agent memories goals
    view_image image_generation browser_use computer_use sleep_tool tool_suggest
    daemon_auto_start""".split()
_GEMINI_SETTINGS = {
    "hooksConfig": {"enabled": False},
    # Google's API is known to refuse an empty list of tools. This one sees only ygg's folder.
    "tools": {"core": ["list_directory"]},
    "context": {"fileName": "none.md", "includeDirectoryTree": False},
    "skills": {"enabled": False},
}


class Launch(NamedTuple):
    """The question goes to standard input."""

    arguments: list[str]
    variables: Mapping[str, str] = {}
    answer_field: str = ""
    """Of the JSON object that it prints. Without one, it prints the answer alone."""
    tidy: Callable[[], None] = lambda: None


def claude(_folder: Path, _output_of: Callable[[list[str]], str]) -> Launch:
    """Not `--bare`, which would also ignore the user's sign-in."""
    isolated = ["--safe-mode", "--strict-mcp-config", "--no-session-persistence", "--tools", ""]
    arguments = ["-p", *isolated, "--system-prompt", _ROLE, "--output-format", "json"]
    return Launch(arguments, answer_field="result")


def codex(folder: Path, output_of: Callable[[list[str]], str]) -> Launch:
    """Its configuration is kept, since that says which provider may get the text."""
    role = folder / "role.md"
    role.write_text(_ROLE, "utf-8")
    # It refuses a feature that its version does not have.
    known = {line.partition(" ")[0] for line in output_of(["features", "list"]).splitlines()}
    overrides = [
        *(f"features.{name}=false" for name in _CODEX_FEATURES if name in known),
        *(f"mcp_servers.{name}.enabled=false" for name in _codex_servers()),
        *("web_search=disabled", "approval_policy=never", "project_doc_max_bytes=0", "notify=[]"),
        "agents.enabled=false",
        f"model_instructions_file={role}",
    ]
    settings = [word for override in overrides for word in ("-c", override)]
    isolated = ["--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only"]
    return Launch(["exec", *isolated, *settings])


def gemini(folder: Path, _output_of: Callable[[list[str]], str]) -> Launch:
    """It has no flags for this, so the folder's settings say it. `--skip-trust` would skip them."""
    (folder / ".gemini").mkdir(exist_ok=True)
    (folder / ".gemini" / "settings.json").write_text(json.dumps(_GEMINI_SETTINGS), "utf-8")
    role = folder / "role.md"
    role.write_text(_ROLE, "utf-8")
    isolated = ["--allowed-mcp-server-names", "none", "--extensions", "none"]
    return Launch(
        [*isolated, "--output-format", "json", "-p", "Answer with JSON alone."],
        {"GEMINI_CLI_TRUST_WORKSPACE": "true", "GEMINI_SYSTEM_MD": str(role)},
        "response",
        lambda: _remove_gemini_chats(folder),
    )


LAUNCHES = {"claude": claude, "codex": codex, "gemini": gemini}


def _codex_servers() -> list[str]:
    path = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex") / "config.toml"
    try:
        return list(tomllib.loads(textfiles.read_text(path)).get("mcp_servers", {}))
    except (OSError, YggError, ValueError, TypeError):  # Then Codex has none, or does not start.
        return []


def _remove_gemini_chats(folder: Path) -> None:
    """It saves every conversation. Those of this folder are only copies of ygg's questions."""
    kept = Path(os.environ.get("GEMINI_CLI_HOME") or Path.home()) / ".gemini" / "tmp"
    for mark in kept.glob("*/.project_root"):
        with suppress(OSError, ValueError, YggError):
            if folder.samefile(textfiles.read_text(mark, 4096).strip()):
                atomic.remove_tree(mark.with_name("chats"))
