"""The seven hosts: where each keeps its configuration, and the form that it wants."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ygg.errors import YggError
from ygg.setup.install import launch
from ygg.setup.install.configs.file import ConfigFile, read_bytes
from ygg_sync import programs

SERVER = "yggdrasil"
START, PROMPT, STOP = "session-start", "prompt", "stop"
TOOL, HANDOVER = "tool", "handover"
PLUGIN = "ygg"
_COMMON_EVENTS = {START: "SessionStart", PROMPT: "UserPromptSubmit", STOP: "Stop"}


class Trigger(NamedTuple):
    """An event at which a host runs one kind of hook."""

    kind: str
    event: str
    matcher: str = ""
    """The tools that it is for. No process starts for any other."""
    options: Mapping[str, Any] = {}


@dataclass(frozen=True)
class Hooks:
    path: Path
    events: Mapping[str, str]
    """The host's name for each kind of hook that it has."""
    grouped: bool = True
    """Whether handlers stand in groups that share a matcher."""
    # A hook ends itself within two seconds. This only stops one that cannot even start.
    defaults: Mapping[str, Any] = field(default_factory=lambda: {"type": "command", "timeout": 10})
    preamble: Mapping[str, Any] = field(default_factory=dict)
    capture: tuple[Trigger, ...] = ()
    """The tool and hand-over hooks, each of which may run at several events."""

    def triggers(self, kind: str) -> list[Trigger]:
        single = [Trigger(kind, self.events[kind])] if kind in self.events else []
        return single + [trigger for trigger in self.capture if trigger.kind == kind]


@dataclass(frozen=True)
class Host:
    key: str
    name: str
    folder: Path
    program: str
    server_files: list[Path]
    """The first gets the entry. The host reads the others too."""
    servers_key: str = "mcpServers"
    server_defaults: Mapping[str, Any] = field(default_factory=dict)
    """For a new entry. A value that the user changed stays."""
    hooks: Hooks | None = None
    script: Path | None = None
    """A plugin file that does the work of hooks."""
    trust: str = ""
    """What the user must do before the host runs new hooks."""

    def is_found(self) -> bool:
        return (
            self.folder.is_dir()
            or self.server_files[0].exists()
            or bool(self.program and programs.find(self.program))
        )

    def has_plugin(self) -> bool:
        """ygg's own plugin, which brings the server and the hooks with it."""
        with suppress(YggError, AttributeError):
            if self.key == "claude" and self.hooks:
                return any(_our_plugins(self.hooks.path, "enabledPlugins"))
            if self.key == "codex":
                plugins = _our_plugins(self.server_files[0], "plugins")
                return any(entry.get("enabled", True) for entry in plugins)
        return self.key == "gemini" and (self.folder / "extensions" / PLUGIN).is_dir()


def _our_plugins(path: Path, key: str) -> list[Any]:
    plugins = ConfigFile(path).value.get(key, {})
    return [entry for name, entry in plugins.items() if name.startswith(f"{PLUGIN}@")]


def all_hosts() -> list[Host]:
    return [_claude(), _codex(), _gemini(), _opencode(), _cursor(), _vscode(), _claude_desktop()]


def _claude() -> Host:
    folder = launch.folder_from("CLAUDE_CONFIG_DIR", Path.home() / ".claude")
    return Host(
        "claude",
        "Claude Code",
        folder,
        "claude",
        [launch.folder_from("CLAUDE_CONFIG_DIR", Path.home()) / ".claude.json"],
        # Otherwise the model sees only the tools' names, and must search before it can call one.
        server_defaults={"type": "stdio", "alwaysLoad": True},
        hooks=Hooks(
            folder / "settings.json",
            _COMMON_EVENTS,
            capture=(
                Trigger(
                    TOOL, "PostToolUse", "Bash|PowerShell|Read|Edit|Write|MultiEdit|NotebookEdit"
                ),
                Trigger(TOOL, "PostToolUseFailure", "Bash|PowerShell"),
                Trigger(HANDOVER, "Stop"),
                Trigger(HANDOVER, "PreCompact"),
                Trigger(HANDOVER, "SessionEnd"),
            ),
        ),
        trust='runs hooks in a folder once you have answered its "Trust this folder?"',
    )


def _codex() -> Host:
    folder = launch.folder_from("CODEX_HOME", Path.home() / ".codex")
    return Host(
        "codex",
        "Codex",
        folder,
        "codex",
        [folder / "config.toml"],
        "mcp_servers",
        {
            # `codex exec` cannot ask, and would refuse every tool that saves.
            "default_tools_approval_mode": "approve",
            # Its hooks inherit these, and the server must choose the same store as they do.
            "env_vars": ["YGG_HOME", "YGG_PROJECT", "YGG_USER_ID", "YGG_NAMESPACE"],
        },
        Hooks(
            folder / "hooks.json",
            _COMMON_EVENTS,
            capture=(
                Trigger(TOOL, "PostToolUse", "Bash|apply_patch"),
                Trigger(HANDOVER, "Stop"),
                Trigger(HANDOVER, "PreCompact"),
                # The most that it allows there.
                Trigger(HANDOVER, "SessionEnd", options={"timeout": 3}),
            ),
        ),
        trust="skips new or changed hooks until you trust them: start `codex` and review them",
    )


def _gemini() -> Host:
    folder = launch.folder_from("GEMINI_CLI_HOME", Path.home()) / ".gemini"
    return Host(
        "gemini",
        "Gemini CLI",
        folder,
        "gemini",
        [folder / "settings.json"],
        # Headless, it hides the tools of a server that it does not trust.
        server_defaults={"trust": True},
        # No SessionStart: `--resume` drops the message that carried its context.
        hooks=Hooks(
            folder / "settings.json",
            {PROMPT: "BeforeAgent", STOP: "AfterAgent"},
            defaults={"type": "command", "timeout": 10_000},
            capture=(
                Trigger(
                    TOOL,
                    "AfterTool",
                    "^(run_shell_command|read_file|read_many_files|write_file|replace)$",
                ),
                # No PreCompress, which it fires before every request to the model.
                Trigger(HANDOVER, "AfterAgent"),
                Trigger(HANDOVER, "SessionEnd"),
            ),
        ),
        trust="starts servers and hooks only in folders that you trust",
    )


def _opencode() -> Host:
    folder = launch.config_folder() / "opencode"
    files = [folder / "opencode.json", folder / "opencode.jsonc"]
    return Host(
        "opencode",
        "OpenCode",
        folder,
        "opencode",
        sorted(files, key=lambda path: (not _names_server(path), not path.exists())),
        "mcp",
        {"type": "local"},
        script=folder / "plugins" / "ygg.js",
    )


def _cursor() -> Host:
    folder = Path.home() / ".cursor"
    hooks = Hooks(
        folder / "hooks.json",
        {START: "sessionStart"},
        grouped=False,
        defaults={},
        preamble={"version": 1},
        capture=(Trigger(TOOL, "postToolUse", "Shell|Read|Write"),),
    )
    return Host("cursor", "Cursor", folder, "cursor", [folder / "mcp.json"], hooks=hooks)


def _vscode() -> Host:
    editions = [_applications_folder() / name / "User" for name in ("Code", "Code - Insiders")]
    folder = next(filter(Path.is_dir, editions), editions[0])
    hooks = Path.home() / ".copilot" / "hooks" / "ygg.json"
    return Host(
        "vscode",
        "VS Code",
        folder,
        "code",
        [folder / "mcp.json"],
        "servers",
        {"type": "stdio"},
        Hooks(hooks, {START: "SessionStart"}, grouped=False),
        trust="asks you to trust the server when it first starts it",
    )


def _claude_desktop() -> Host:
    folder = _applications_folder() / "Claude"
    if launch.platform() == "win32":
        # The packaged edition reads a private copy of the roaming folder.
        local = launch.folder_from("LOCALAPPDATA", Path.home() / "AppData" / "Local")
        folder = next(local.glob("Packages/Claude_*/LocalCache/Roaming/Claude"), folder)
    return Host(
        "claude-desktop", "Claude Desktop", folder, "", [folder / "claude_desktop_config.json"]
    )


def _applications_folder() -> Path:
    if launch.platform() == "darwin":
        return Path.home() / "Library" / "Application Support"
    if launch.platform() == "win32":
        return launch.folder_from("APPDATA", Path.home() / "AppData" / "Roaming")
    return launch.config_folder()


def _names_server(path: Path) -> bool:
    with suppress(YggError):
        return f'"{SERVER}"'.encode() in (read_bytes(path) or b"")
    return False
