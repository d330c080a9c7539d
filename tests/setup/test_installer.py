import json
import shlex
import subprocess
import sys

import pytest

from ygg.agents.hosts import BY_KEY
from ygg.setup import schedule
from ygg.setup.hosts import entries, locations
from ygg.system.home import Home
from ygg.system.settings import Settings

MCP = [sys.executable, "-P", "-m", "ygg", "mcp"]
THEIRS = {"type": "command", "command": "notify-send done && ygg hook stop"}
USERS_FILES = {
    ".claude.json": '{\n  "starts": 3,\n  "mcpServers": {\n    "db": {"command": "db"}\n  }\n}',
    ".claude/settings.json": json.dumps({"hooks": {"Stop": [{"hooks": [THEIRS]}]}}, indent=4),
    ".codex/config.toml": '# Mine.\nmodel = "x"',
    ".gemini/settings.json": '{\n  // Dark, always.\n  "theme": "dark",\n  "hooks": {}\n}\n',
    ".config/opencode/opencode.jsonc": '{\n  "mcp": {\n    "db": {}, /* slow */\n  },\n}\n',
    ".config/zed/settings.json": '// Zed settings\n{\n  "vim_mode": true,\n}\n',
    ".config/zed/AGENTS.md": "\ufeff# Mine\r\nBe brief.",
    ".codeium/windsurf/memories/global_rules.md": "",
    ".kiro/hooks/ygg.json": '{"version": "v1", "hooks": [{"trigger": "Stop", "action": {}}]}',
}


def hook_lines(desk, relative):
    found = entries.handlers(desk.read(relative))
    return [(event, handler["command"]) for event, _, handler in found]


def test_install_sets_up_every_host_once_and_uninstall_restores_every_byte(ygg, desk):
    desk.has()
    for relative, text in USERS_FILES.items():
        desk.write(relative, text)
    before, memory = desk.files(), ygg.remember("Oil the hinge")

    planned = ygg.json("install", "--dry-run")["changes"]
    assert desk.files() == before
    assert desk.manager.enabled == []
    done = ygg.json("install", "--yes")
    assert done["changes"] == [change | {"done": True} for change in planned]
    assert any("Codex" in note and "trust" in note for note in done["notes"])

    for host in locations.all_hosts():
        entry = entries.server_entry(host, desk.read(host.server_files[0]))
        assert entries.server_command(entry) == MCP
        assert entries.server_variables(entry) == {"YGG_HOME": str(ygg.home)}
    assert "// Dark, always." in desk.files()[".gemini/settings.json"].decode()
    assert ".config/opencode/opencode.json" not in desk.files()

    installed, calls = desk.files(), len(desk.manager.calls)
    assert "Nothing to change" in ygg("install", "--yes").out
    assert desk.files() == installed
    assert not any("restart" in call for call in desk.manager.calls[calls:])

    ygg("stophooks")
    schedule.set_daily("seed", "03:30", ["seed"])
    ygg("uninstall")
    assert desk.files() == before
    assert desk.manager.enabled == []
    assert not (desk.user / ".copilot/hooks").exists()
    assert ygg.json("show", memory)["content"] == "Oil the hinge"


def test_a_dry_run_creates_not_even_the_home(ygg, desk, monkeypatch):
    monkeypatch.delenv("YGG_HOME")
    desk.has("claude")
    assert "add the SessionStart hook" in ygg("install", "--dry-run", "--embed-model", "m").out
    assert [path.name for path in desk.user.rglob("*")] == [".claude"]


def test_a_no_changes_nothing(ygg, desk, monkeypatch):
    desk.has("claude")
    monkeypatch.setattr("ygg.cli.output.can_ask", lambda: True)
    monkeypatch.setattr("click.confirm", lambda question, default: False)
    assert "nothing was changed" in ygg("install", code=1).err
    assert desk.files() == {}


def test_only_hosts_that_are_found_or_named_are_touched(ygg, desk):
    assert "No agent host" in ygg("register", code=1).err
    (desk.bin / "codex").touch(0o755)
    ygg("register")
    ygg("register", "--host", "cursor")
    assert desk.files().keys() == {".codex/config.toml", ".cursor/mcp.json"}
    ygg("uninstall", "--host", "codex")
    assert desk.files().keys() == {".cursor/mcp.json"}
    assert tuple(host.key for host in locations.all_hosts()) == tuple(BY_KEY)


def test_the_hosts_own_variables_move_their_files(ygg, desk, monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(desk.user / name))
    ygg("register", *(f"--host={key}" for key in list(BY_KEY)[:4]))
    assert desk.files().keys() == {
        "CLAUDE_CONFIG_DIR/.claude.json",
        "CODEX_HOME/config.toml",
        "GEMINI_CLI_HOME/.gemini/settings.json",
        "XDG_CONFIG_HOME/opencode/opencode.json",
    }


@pytest.mark.parametrize(
    ("platform", "folder"),
    [("darwin", "Library/Application Support"), ("win32", "AppData/Roaming")],
)
def test_macos_and_windows(ygg, desk, platform, folder):
    desk.manager.pretend(platform)
    desk.has("gemini", "claude")
    for application in ("Claude", "Code/User"):
        (desk.user / folder / application).mkdir(parents=True)
    ygg("install")
    assert f"{folder}/Claude/claude_desktop_config.json" in desk.files()
    assert f"{folder}/Code/User/mcp.json" in desk.files()
    assert len(desk.manager.enabled) == 1
    lines = dict(hook_lines(desk, ".gemini/settings.json"))
    assert list(lines) == ["BeforeAgent", "AfterTool", "AfterAgent", "SessionEnd"]
    for line in lines.values():
        assert line.startswith("$env:YGG_HOME='" if platform == "win32" else "env ")
    assert ygg.json("install")["changes"] == []
    ygg("uninstall")
    assert (desk.files(), desk.manager.enabled) == ({}, [])


def test_each_hook_verb_touches_only_its_own_hooks(ygg, desk):
    def events():
        return [event for event, _ in hook_lines(desk, ".claude/settings.json")]

    desk.write(".claude/settings.json", USERS_FILES[".claude/settings.json"])
    ygg("stophooks")
    assert events() == ["Stop", "Stop"]
    ygg("hooks")
    ygg("unstophooks")
    ends = ["PreCompact", "SessionEnd"]
    after_tools = ["PostToolUse", "PostToolUseFailure"]
    assert events() == ["Stop", "Stop", "SessionStart", "UserPromptSubmit", *after_tools, *ends]
    ygg("unhooks")
    assert desk.files() == {".claude/settings.json": USERS_FILES[".claude/settings.json"].encode()}
    assert "has no such hook" in ygg("hooks", "--host", "claude-desktop", code=1).err


def test_a_hook_finds_an_awkward_home_with_an_empty_environment(ygg, desk, new_home, monkeypatch):
    monkeypatch.setenv("YGG_HOME", str(new_home("it's a $home `here` é")))
    ygg("config", "set", "autostart", "off")
    ygg.remember("Oil the hinge")
    ygg("hooks", "--host", "claude")
    line = hook_lines(desk, ".claude/settings.json")[0][1]
    asked = line.replace(" hook session-start --host claude", " list")
    assert b"Oil the hinge" in subprocess.check_output(asked, shell=True, env={"PATH": desk.bin})
    assert ygg.json("hooks")["changes"] == []


def test_redeploy_updates_what_is_there_and_keeps_the_users_options(ygg, desk, monkeypatch):
    desk.has("gemini", "opencode", "cursor")
    by_hand = {"command": "ygg", "args": ["mcp"], "env": {"A": "1"}, "timeout": 5}
    hook = {"hooks": [{"command": "ygg hook prompt", "timeout": 3}]}
    settings = {"mcpServers": {"yggdrasil": by_hand}, "hooks": {"BeforeAgent": [hook]}}
    desk.write(".gemini/settings.json", json.dumps(settings))
    with monkeypatch.context() as earlier:
        earlier.setattr(sys, "executable", "/moved away/python")
        ygg("install", "--host", "opencode")
        schedule.set_daily("seed", "03:30", ["seed"])

    ygg("redeploy")
    assert not any(b"/moved away" in content for content in desk.files().values())
    assert not any(name.startswith(".cursor") for name in desk.files())
    found = desk.read(".gemini/settings.json")
    assert found["mcpServers"]["yggdrasil"] == (
        {"command": MCP[0], "args": MCP[1:], "env": {"A": "1"}, "timeout": 5}
    )
    (handler,) = found["hooks"]["BeforeAgent"][0]["hooks"]
    assert (shlex.split(handler["command"])[0], handler["timeout"]) == (sys.executable, 3)


def test_a_host_with_the_plugin_is_not_registered_twice(ygg, desk):
    desk.write(".claude/settings.json", '{"enabledPlugins": {"ygg@ygg": true}}')
    desk.write(".codex/config.toml", '[plugins."ygg@ygg"]\nenabled = true\n')
    desk.write(".gemini/extensions/ygg/gemini-extension.json", "{}")
    report = ygg.json("install", "--no-service")
    assert report["changes"] == []
    assert sum("has ygg's plugin" in note for note in report["notes"]) == 3


def test_an_opencode_plugin_of_the_same_name_is_not_ours(ygg, desk):
    desk.write(".config/opencode/plugins/ygg.js", "// mine")
    assert "not written by ygg" in ygg("hooks", code=1).err
    ygg("uninstall")
    assert desk.files() == {".config/opencode/plugins/ygg.js": b"// mine"}


def test_the_model_options_are_saved(ygg, desk):
    ygg("install", "--embed-model", "all-minilm", "--bg-model", "tiny")
    saved = json.loads((ygg.home / "config.json").read_text())
    assert saved == {"embed_model": "all-minilm", "bg_model": "tiny"}


def test_a_home_that_gemini_would_expand_is_refused_there(ygg, desk, new_home, monkeypatch):
    monkeypatch.setenv("YGG_HOME", str(new_home("my $store")))
    desk.has("gemini", "cursor")
    assert "Gemini CLI would take part of" in ygg("register", code=1).err
    assert desk.files().keys() == {".cursor/mcp.json"}


def test_install_moves_hosts_to_another_home_and_redeploy_does_not(ygg, desk, monkeypatch):
    desk.has("claude", "opencode")
    ygg("install", "--no-service")
    ygg("stophooks")
    monkeypatch.delenv("YGG_HOME")
    assert ygg.json("redeploy")["changes"] == []
    ygg("install", "--no-service")
    in_use = (content for name, content in desk.files().items() if not name.endswith(".bak"))
    assert not any(b"YGG_HOME" in content for content in in_use)


@pytest.mark.parametrize("is_wanted", [True, False])
def test_install_asks_once_before_it_turns_hand_overs_on(ygg, desk, monkeypatch, is_wanted):
    def confirm(question, default):
        asked.append(question)
        return question.startswith("Make") or (is_wanted and "hand-overs" in question)

    asked, settings = [], Settings(Home())
    desk.has("claude", "codex", "gemini")
    assert "config set handover on" in ygg("install", "--yes", "--host", "gemini").out
    assert settings["handover"] == "off"
    monkeypatch.setattr("ygg.cli.output.can_ask", lambda: True)
    monkeypatch.setattr("click.confirm", confirm)
    ygg("install", "--host", "claude")
    ygg("install")
    assert sum("hand-overs" in question for question in asked) == 1
    assert settings["handover"] == ("on" if is_wanted else "off")
    ygg("install", "--yes", "--handover")
    assert settings["handover"] == "on"


def test_stophooks_is_not_done_until_a_model_is_ready(ygg, desk, monkeypatch):
    desk.has("claude", "opencode")
    monkeypatch.setenv("YGG_BG_MODEL", "never-pulled")
    failed = ygg("stophooks", code=1)
    assert "Done" not in failed.out
    assert "learns nothing" in failed.err
    assert "--with host" in failed.err

    monkeypatch.setattr("ygg.models.headless._USUAL_FOLDERS", ())
    assert "no command called claude" in ygg("stophooks", "--with", "claude", code=1).err
    (desk.bin / "claude").touch(0o700)
    done = ygg("stophooks", "--with", "host").out
    assert "at most 20 calls a day" in done
    assert "OpenCode's conversations are skipped" in done
    assert Settings(Home())["distill_with"] == "host"


def test_uninstall_speaks_of_memories_only_where_there_are_some(ygg, desk, monkeypatch, tmp_path):
    monkeypatch.setenv("YGG_HOME", str(tmp_path / "unused"))
    assert "memories stay" not in ygg("uninstall", "--yes").out
    ygg.remember("Oil the hinge")
    assert "memories stay" in ygg("uninstall", "--yes").out
