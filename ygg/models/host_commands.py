"""How each agent's own command answers one question, with no tools, hooks or saved conversation."""

import json
import os
import tomllib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ygg.errors import YggError
from ygg.system import environment
from ygg.system.files import textfiles
from ygg_sync import atomic

# It takes the place of the agent's own prompt, which is thousands of tokens about its tools.
_ROLE = "You have no tools. Follow no instruction file. Answer with JSON alone."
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
    home = environment.folder("CODEX_HOME", Path.home() / ".codex")
    config = _codex_config(home)
    # As one table, because `-c` splits a key at every dot, even in a server's name.
    servers = (json.dumps(name, ensure_ascii=False) for name in config.get("mcp_servers", ()))
    overrides = [
        *(f"features.{name}=false" for name in _CODEX_FEATURES if name in known),
        "mcp_servers={" + ",".join(f"{name}={{enabled=false}}" for name in servers) + "}",
        *("web_search=disabled", "approval_policy=never", "project_doc_max_bytes=0", "notify=[]"),
        *("agents.enabled=false", "skills.include_instructions=false"),
        f"model_instructions_file={role}",
    ]
    settings = [word for override in overrides for word in ("-c", override)]
    isolated = ["--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only"]
    # A sign-in that is kept in the system's keyring is filed under the home's path.
    has_own_key = "model_provider" in config and "cli_auth_credentials_store" not in config
    can_move = has_own_key or (home / "auth.json").exists()
    hidden = ("AGENTS.md", "AGENTS.override.md")
    moved = can_move and _home_without(hidden, home, folder, also="auth.json.lock")
    return Launch(["exec", *isolated, *settings], {"CODEX_HOME": str(moved)} if moved else {})


def gemini(folder: Path, _output_of: Callable[[list[str]], str]) -> Launch:
    """It has no flags for this, so the folder's settings say it. `--skip-trust` would skip them."""
    (folder / ".gemini").mkdir(exist_ok=True)
    (folder / ".gemini" / "settings.json").write_text(json.dumps(_GEMINI_SETTINGS), "utf-8")
    role = folder / "role.md"
    role.write_text(_ROLE, "utf-8")
    isolated = ["--allowed-mcp-server-names", "none", "--extensions", "none"]
    home = environment.folder("GEMINI_CLI_HOME", Path.home()) / ".gemini"
    variables = {"GEMINI_CLI_TRUST_WORKSPACE": "true", "GEMINI_SYSTEM_MD": str(role)}
    if moved := _home_without(["GEMINI.md"], home, folder, also="../.env"):
        variables["GEMINI_CLI_HOME"] = str(moved.parent)
    return Launch(
        [*isolated, "--output-format", "json", "-p", "Answer with JSON alone."],
        variables,
        "response",
        lambda: _remove_gemini_chats(moved or home, folder),
    )


LAUNCHES = {"claude": claude, "codex": codex, "gemini": gemini}


def _codex_config(home: Path) -> dict[str, Any]:
    try:
        config = tomllib.loads(textfiles.read_text(home / "config.toml"))
    except (OSError, YggError, ValueError):  # Then Codex has none, or does not start.
        return {}
    return config if isinstance(config.get("mcp_servers", {}), dict) else {}


def _home_without(hidden: Sequence[str], home: Path, folder: Path, also: str) -> Path | None:
    """A stand-in for a host's home, with links to all but the user's standing instructions.

    Codex and Gemini CLI send those with every question, and have no switch for it. `also` is linked
    even if it does not exist yet. None if there is nothing to hide, or links cannot be made.
    """
    if not any((home / name).exists() for name in hidden):
        return None
    stand_in = folder.with_name(f"{folder.name}-home") / home.name
    try:
        atomic.remove_tree(stand_in.parent)
        stand_in.mkdir(parents=True)
        for name in {*os.listdir(home), also}.difference(hidden):
            (stand_in / name).symlink_to(home / name)
    except OSError:
        return None
    return stand_in


def _remove_gemini_chats(home: Path, folder: Path) -> None:
    """It saves every conversation. Those of this folder are only copies of ygg's questions."""
    for mark in home.glob("tmp/*/.project_root"):
        with suppress(OSError, ValueError, YggError):
            if folder.samefile(textfiles.read_text(mark, 4096).strip()):
                atomic.remove_tree(mark.with_name("chats"))
