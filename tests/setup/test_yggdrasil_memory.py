"""Taking over from yggdrasil-memory. Its files here have the form that 0.16.0 writes."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from ygg.setup.hosts import entries

STORE = Path(__file__).parents[1] / "fixtures" / "yggdrasil-0.16" / "memory.sqlite"
UNIT = ".config/systemd/user/yggdrasil.service"
URL = {"YGG_ENGINE_URL": "http://127.0.0.1:42069"}


@pytest.fixture
def process(tmp_path):
    """Starts a process that only waits, under a script name of the test's choice."""
    started = []

    def start(name):
        (tmp_path / name).write_text("import sys; print(flush=True); sys.stdin.read()")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        started.append(subprocess.Popen([sys.executable, tmp_path / name], **pipes))
        started[-1].stdout.readline()
        return started[-1]

    yield start
    for each in started:
        each.communicate()


@pytest.fixture
def older(ygg, desk):
    scripts = desk.user / ".yggdrasil" / "scripts"
    server = {"command": "python3", "args": [f"{scripts}/ygg_mcp_server.py"], "env": URL}
    hooks = {
        event: [{"hooks": [{"type": "command", "command": f"python3 {scripts}/hooks/{name}.py"}]}]
        for event, name in (
            ("SessionStart", "ygg_session_start"),
            ("UserPromptSubmit", "ygg_user_prompt"),
            ("Stop", "ygg_stop"),
        )
    }
    hooks["Stop"][0]["hooks"].append({"type": "command", "command": "say done"})
    plugins = {"yggdrasil@yggdrasil": True}
    projects = {"/shop": {"mcpServers": {"memory": server}}}
    local = {"type": "local", "command": ["python3", *server["args"]], "environment": URL}
    desk.write(".yggdrasil/data/memory.sqlite", STORE.read_bytes())
    desk.write(
        ".claude.json", json.dumps({"mcpServers": {"yggdrasil": server}, "projects": projects})
    )
    desk.write(".claude/settings.json", json.dumps({"hooks": hooks, "enabledPlugins": plugins}))
    desk.write(".config/opencode/opencode.json", json.dumps({"mcp": {"yggdrasil": local}}))
    desk.write(
        ".codex/config.toml",
        f'[mcp_servers.yggdrasil]\ncommand = "python3"\nargs = {json.dumps(server["args"])}\n\n'
        f'[mcp_servers.yggdrasil.env]\nYGG_ENGINE_URL = "{URL["YGG_ENGINE_URL"]}"\n',
    )
    desk.write(UNIT, f"[Service]\nExecStart=python3 {scripts}/ygg_memory_server.py --port 42069\n")
    desk.manager.enable("yggdrasil.service")
    return desk


def test_yes_imports_its_store_and_leaves_nothing_that_writes_to_it(ygg, older, process):
    engine = process("ygg_memory_server.py")
    older.write(".yggdrasil/daemon.pid", f"{engine.pid}\n")
    ygg("install", "--yes", "--host", "claude")

    assert ygg.json("health")["memory_count"] == 25
    assert engine.poll() is not None
    assert "yggdrasil.service" not in older.manager.enabled
    assert f"{UNIT}.ygg.bak" in older.files()
    for name, content in older.files().items():
        assert name.endswith(".ygg.bak") or not (b"/scripts/" in content or b"42069" in content)
    settings = older.read(".claude/settings.json")
    kinds = [entries.our_kind(handler) for *_, handler in entries.handlers(settings)]
    assert sorted(kinds) == [
        "",
        *["handover"] * 3,
        "prompt",
        "session-start",
        "stop",
        "tool",
        "tool",
    ]
    assert settings["enabledPlugins"] == {"yggdrasil@yggdrasil": False}
    assert (older.user / ".yggdrasil/data/memory.sqlite").read_bytes() == STORE.read_bytes()
    assert ygg.json("install", "--yes")["changes"] == []


def test_without_a_yes_it_is_left_running_and_that_is_said(ygg, older):
    before = older.files()
    assert "ygg install --yes" in ygg("install", "--no-service", code=1).err
    ygg("uninstall")
    assert older.files() == before
    assert older.manager.enabled == ["yggdrasil.service"]


def test_it_is_not_retired_if_its_store_cannot_be_imported(ygg, older):
    older.write(".yggdrasil/data/memory.sqlite", b"not a database" * 100)
    before = older.files()
    assert "were not taken" in ygg("install", "--yes", code=1).err
    assert older.files() == before
    assert older.manager.enabled == ["yggdrasil.service"]


def test_a_stale_process_id_signals_no_stranger(ygg, desk, process):
    stranger = process("editor.py")
    desk.write(".yggdrasil/daemon.pid", str(stranger.pid))
    assert ygg.json("install", "--yes", "--no-service")["changes"] == []
    assert stranger.poll() is None


@pytest.mark.parametrize(
    ("platform", "job", "trace"),
    [
        ("darwin", "com.yggdrasil.memory", "Library/LaunchAgents/com.yggdrasil.memory.plist"),
        ("win32", "Yggdrasil", ".yggdrasil/service.json"),
    ],
)
def test_its_service_is_retired_on_macos_and_windows(ygg, desk, platform, job, trace):
    desk.manager.pretend(platform)
    desk.write(trace, "")
    desk.manager.enable(job)
    ygg("install", "--yes", "--no-service")
    assert desk.manager.enabled == []
    assert ygg.json("install", "--yes", "--no-service")["changes"] == []


def test_on_a_terminal_the_import_can_be_had_without_the_retiring(ygg, older, monkeypatch):
    monkeypatch.setattr("ygg.cli.output.can_ask", lambda: True)
    monkeypatch.setattr(
        "click.confirm", lambda question, default: question.startswith(("Import", "Make"))
    )
    ygg.home.chmod(0o755)
    ygg("install", "--no-service", code=1)
    assert ygg.json("health")["memory_count"] == 25
    assert older.manager.enabled == ["yggdrasil.service"]
    assert ygg.home.stat().st_mode & 0o777 == 0o700
