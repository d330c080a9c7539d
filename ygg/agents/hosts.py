"""Every host, as data. Installing, doctor and the hooks all read this table.

A path may start with `~`, `$config` (the XDG folder), `$apps` (where the system's applications keep
settings) or `${VARIABLE:-default}`. Any other path starts in the host's folder.

Hooks load this module, so it imports nothing more and touches no file.
"""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

START, PROMPT, TOOL, HANDOVER, STOP = "session-start", "prompt", "tool", "handover", "stop"
KINDS = (START, PROMPT, TOOL, HANDOVER, STOP)


class Trigger(NamedTuple):
    """An event at which a host runs one kind of hook."""

    kind: str
    event: str
    matcher: str = ""
    """The tools that it is for. No process starts for any other."""
    options: Mapping[str, Any] = {}


class CommandHooks(NamedTuple):
    """Command lines in a JSON file."""

    file: str
    events: tuple[Trigger, ...]
    layout: Literal["grouped", "flat", "listed"] = "grouped"
    """By event, in groups that share a matcher; by event alone; or all in one list."""
    # A hook ends itself within two seconds. This only stops one that cannot even start.
    defaults: Mapping[str, Any] = {"type": "command", "timeout": 10}
    preamble: Mapping[str, Any] = {}
    brief_with_prompt: bool = False
    """For a host whose start event is unusable."""
    failure_blocks: bool = False
    """It refuses the prompt if the shell finds no program, as it would once ygg is deleted."""
    windows_shell: Literal["powershell", "git-bash", "unknown"] = "powershell"
    """A line for an unknown shell could fail, so there the host gets no hooks."""
    windows_defaults: Mapping[str, Any] = {}
    served_since: tuple[int, ...] = ()
    """From this version on, its prompt hook can be a call to the MCP server."""
    also_run_by: tuple[str, ...] = ()
    """Hosts that load this file too, and are not known to pass over such a call."""

    def triggers(self, kind: str) -> list[Trigger]:
        return [trigger for trigger in self.events if trigger.kind == kind]


class Script(NamedTuple):
    """A JavaScript file that the host loads, and that runs the hooks."""

    file: str
    source: str
    """Its name in `ygg/setup/hosts/scripts`."""
    ending: str = ""
    shared: tuple[str, ...] = ()
    """Sources that come before it, and before its twin for the stop hook."""


class Dialect(NamedTuple):
    """How the host talks to a hook."""

    reply: Literal["nested", "both", "cursor", "text"] = "nested"
    """The context is in `hookSpecificOutput`; there and at the top; in Cursor's key; or bare."""
    payload_sign: str = ""
    """A key that only this host sends. It may be running a hook that was written for another."""
    folder_variable: str = ""
    """Names the working folder, which its events lack."""
    may_drop_prompt_context: bool = False
    rebuilds_brief: bool = False
    """The brief is in its system prompt, which each process builds anew."""
    hides_searches: bool = False
    """Its own search of the web runs no hook, and shows only in the transcript."""
    has_transcripts: bool = True
    """That ygg can read. Without them, its end hooks only see that the saves are sent."""
    database: str = ""
    """Under the XDG data folder. It holds the transcripts, so events name only a session."""


class Server(NamedTuple):
    files: tuple[str, ...]
    """The host reads them all. The entry goes where it already is, or in the first that exists."""
    key: str = "mcpServers"
    defaults: Mapping[str, Any] = {}
    """For a new entry. A value that the user changed stays."""
    is_one_list: bool = False
    """`command` holds the arguments too, and the variables are in `environment`."""
    expands: str = r"\$\{"
    """What it would take for a variable in a path."""


class Description(NamedTuple):
    key: str
    name: str
    folders: tuple[str, ...]
    """The first that exists, or else the first without `*`."""
    server: Server
    program: str = ""
    """Shows that it is installed. Empty if there is none, or another program has that name."""
    signs: tuple[str, ...] = (".",)
    """So does any of these paths."""
    folders_on: Mapping[str, tuple[str, ...]] = {}
    """In place of `folders`, by `sys.platform`."""
    hooks: CommandHooks | None = None
    script: Script | None = None
    instructions: str = ""
    """Where hooks cannot be relied on, this file gets a block that teaches the agent to ask."""
    dialect: Dialect = Dialect()
    trust: str = ""
    """What the user must do before the host runs what was added."""


_WITHOUT_STOP = (Trigger(START, "SessionStart"), Trigger(PROMPT, "UserPromptSubmit"))
_COMMON_EVENTS = (*_WITHOUT_STOP, Trigger(STOP, "Stop"))
_ENDINGS = tuple(Trigger(HANDOVER, event) for event in ("Stop", "PreCompact", "SessionEnd"))
# The names of tools that read the web, as `ToolUse.reads_web` knows them.
_WEB = ".*(web_search|fetch|browse|navigate|scrape|crawl).*"
_BARE_VARIABLES = r"\$[\w{]"

HOSTS = (
    Description(
        "claude",
        "Claude Code",
        ("${CLAUDE_CONFIG_DIR:-~/.claude}",),
        # Without `alwaysLoad` the model sees only the tools' names, and must search for one first.
        Server(
            ("${CLAUDE_CONFIG_DIR:-~}/.claude.json",),
            defaults={"type": "stdio", "alwaysLoad": True},
        ),
        program="claude",
        hooks=CommandHooks(
            "settings.json",
            (
                *_COMMON_EVENTS,
                Trigger(
                    TOOL,
                    "PostToolUse",
                    f"^(Bash|PowerShell|Read|Edit|Write|MultiEdit|NotebookEdit|WebFetch|WebSearch|mcp__{_WEB})$",
                ),
                Trigger(TOOL, "PostToolUseFailure", "Bash|PowerShell"),
                *_ENDINGS,
            ),
            windows_shell="git-bash",
            served_since=(2, 1, 118),
            also_run_by=("cursor", "devin"),
        ),
        trust='runs hooks in a folder once you have answered its "Trust this folder?"',
    ),
    Description(
        "codex",
        "Codex",
        ("${CODEX_HOME:-~/.codex}",),
        Server(
            ("config.toml",),
            "mcp_servers",
            {
                # `codex exec` cannot ask, and would refuse every tool that saves.
                "default_tools_approval_mode": "approve",
                # Its hooks inherit these, and the server must choose the same store as they do.
                "env_vars": ["YGG_HOME", "YGG_PROJECT", "YGG_USER_ID", "YGG_NAMESPACE"],
            },
        ),
        program="codex",
        hooks=CommandHooks(
            "hooks.json",
            (
                *_COMMON_EVENTS,
                Trigger(TOOL, "PostToolUse", f"^(Bash|apply_patch|mcp__{_WEB})$"),
                Trigger(HANDOVER, "Stop"),
                Trigger(HANDOVER, "PreCompact"),
                # The most that it allows there.
                Trigger(HANDOVER, "SessionEnd", options={"timeout": 3}),
            ),
        ),
        dialect=Dialect(hides_searches=True),
        trust="skips new or changed hooks until you trust them: start `codex` and review them",
    ),
    Description(
        "gemini",
        "Gemini CLI",
        ("${GEMINI_CLI_HOME:-~}/.gemini",),
        # Headless, it hides the tools of a server that it does not trust.
        Server(("settings.json",), defaults={"trust": True}, expands=_BARE_VARIABLES),
        program="gemini",
        hooks=CommandHooks(
            "settings.json",
            (
                # No SessionStart: `--resume` drops the message that carried its context.
                Trigger(PROMPT, "BeforeAgent"),
                Trigger(STOP, "AfterAgent"),
                Trigger(
                    TOOL,
                    "AfterTool",
                    f"^(run_shell_command|read_file|read_many_files|write_file|replace|{_WEB})$",
                ),
                # No PreCompress, which it fires before every request to the model.
                Trigger(HANDOVER, "AfterAgent"),
                Trigger(HANDOVER, "SessionEnd"),
            ),
            defaults={"type": "command", "timeout": 10_000},
            brief_with_prompt=True,
            failure_blocks=True,
        ),
        trust="starts servers and hooks only in folders that you trust",
    ),
    Description(
        "opencode",
        "OpenCode",
        ("$config/opencode",),
        Server(("opencode.json", "opencode.jsonc"), "mcp", {"type": "local"}, is_one_list=True),
        program="opencode",
        script=Script("plugins/ygg.js", "opencode"),
        dialect=Dialect(rebuilds_brief=True, database="opencode/opencode*.db"),
    ),
    Description(
        "cursor",
        "Cursor",
        ("~/.cursor",),
        Server(("mcp.json",)),
        program="cursor",
        hooks=CommandHooks(
            "hooks.json",
            (
                Trigger(START, "sessionStart"),
                Trigger(PROMPT, "beforeSubmitPrompt"),
                Trigger(TOOL, "postToolUse", "Shell|Read|Write|WebFetch|WebSearch"),
                Trigger(TOOL, "postToolUseFailure", "Shell"),
                Trigger(HANDOVER, "stop"),
                Trigger(HANDOVER, "sessionEnd"),
            ),
            layout="flat",
            defaults={},
            preamble={"version": 1},
        ),
        dialect=Dialect(
            "cursor",
            payload_sign="cursor_version",
            may_drop_prompt_context=True,
            has_transcripts=False,
        ),
    ),
    Description(
        "vscode",
        "VS Code",
        ("$apps/Code/User", "$apps/Code - Insiders/User"),
        Server(("mcp.json",), "servers", {"type": "stdio"}),
        program="code",
        hooks=CommandHooks(
            "~/.copilot/hooks/ygg.json", (Trigger(START, "SessionStart"),), layout="flat"
        ),
        # It and Copilot CLI run each other's hooks, and read different keys of the reply.
        dialect=Dialect("both"),
        trust="asks you to trust the server when it first starts it",
    ),
    Description(
        "claude-desktop",
        "Claude Desktop",
        ("$apps/Claude",),
        Server(("claude_desktop_config.json",)),
        # The packaged edition reads a private copy of the roaming folder.
        folders_on={
            "win32": (
                "${LOCALAPPDATA:-~/AppData/Local}/Packages/Claude_*/LocalCache/Roaming/Claude",
                "$apps/Claude",
            )
        },
    ),
    Description(
        "copilot",
        "Copilot CLI",
        ("${COPILOT_HOME:-~/.copilot}",),
        Server(
            ("mcp-config.json",),
            defaults={"type": "local", "tools": ["*"]},
            expands=_BARE_VARIABLES,
        ),
        program="copilot",
        # The folder alone may have been made for VS Code's hook.
        signs=("config.json", "settings.json", "session-state"),
        hooks=CommandHooks(
            "hooks/ygg-cli.json",
            (
                *_COMMON_EVENTS,
                Trigger(TOOL, "PostToolUse", "Bash|Read|Edit|Write|WebFetch|WebSearch"),
                Trigger(TOOL, "PostToolUseFailure", "Bash"),
                *_ENDINGS,
            ),
            layout="flat",
            defaults={"type": "command", "timeoutSec": 10},
            preamble={"version": 1},
        ),
        dialect=Dialect("both"),
    ),
    Description(
        "qwen",
        "Qwen Code",
        ("${QWEN_HOME:-~/.qwen}",),
        # Without these, headless runs refuse to save, and the tools sit behind a search.
        Server(
            ("settings.json",),
            defaults={"trust": True, "alwaysLoadTools": True},
            expands=_BARE_VARIABLES,
        ),
        program="qwen",
        hooks=CommandHooks(
            "settings.json",
            (
                *_COMMON_EVENTS,
                Trigger(
                    TOOL, "PostToolUse", f"^(run_shell_command|read_file|write_file|edit|{_WEB})$"
                ),
                Trigger(TOOL, "PostToolUseFailure", "^run_shell_command$"),
                *_ENDINGS,
            ),
            failure_blocks=True,
            windows_defaults={"shell": "powershell"},
        ),
    ),
    Description(
        "pi",
        "pi",
        ("${PI_CODING_AGENT_DIR:-~/.pi/agent}",),
        # Otherwise the model can reach the tools only by writing code.
        Server(("mcp.json",), defaults={"exposure": "direct"}, expands=_BARE_VARIABLES),
        script=Script("extensions/ygg.js", "pi"),
        dialect=Dialect(rebuilds_brief=True),
    ),
    Description(
        "cline",
        "Cline",
        ("${CLINE_DIR:-~/.cline}",),
        Server(("data/settings/cline_mcp_settings.json",)),
        program="cline",
        # Its command hooks lose their context.
        script=Script("plugins/ygg.js", "cline", shared=("cline-session",)),
        # On a busy machine it gives up loading plugins.
        instructions="rules/ygg.md",
        dialect=Dialect(rebuilds_brief=True),
    ),
    Description(
        "kilo",
        "Kilo",
        ("$config/kilo",),
        Server(("kilo.json", "kilo.jsonc"), "mcp", {"type": "local"}, is_one_list=True),
        program="kilo",
        script=Script("plugin/ygg.js", "opencode", "export default { id: ygg.id, server: Ygg };"),
        dialect=Dialect(rebuilds_brief=True, database="kilo/kilo*.db"),
    ),
    Description(
        "windsurf",
        "Windsurf",
        ("~/.codeium/windsurf",),
        Server(("mcp_config.json",)),
        program="windsurf",
        instructions="memories/global_rules.md",
    ),
    Description(
        "devin",
        "Devin Desktop",
        ("$config/devin",),
        Server(("mcp_config.json",)),
        program="devin",
        folders_on={"win32": ("$apps/devin",)},
        hooks=CommandHooks("config.json", _WITHOUT_STOP, windows_shell="unknown"),
        instructions="AGENTS.md",
        dialect=Dialect(folder_variable="DEVIN_PROJECT_DIR"),
    ),
    Description(
        "kiro",
        "Kiro",
        ("~/.kiro",),
        Server(("settings/mcp.json",)),
        program="kiro-cli",
        hooks=CommandHooks(
            "hooks/ygg.json",
            _WITHOUT_STOP,
            layout="listed",
            defaults={"timeout": 10},
            preamble={"version": "v1"},
            failure_blocks=True,
            windows_shell="unknown",
        ),
        # Versions before IDE 1 and CLI 3 do not load that file.
        instructions="steering/ygg.md",
        dialect=Dialect("text", may_drop_prompt_context=True),
    ),
    Description(
        "zed",
        "Zed",
        ("$config/zed",),
        Server(("settings.json",), "context_servers"),
        folders_on={"win32": ("$apps/Zed",), "darwin": ("~/.config/zed",)},
        instructions="AGENTS.md",
    ),
)
BY_KEY = {host.key: host for host in HOSTS}
HOOKED = tuple(host.key for host in HOSTS if host.hooks or host.script)
