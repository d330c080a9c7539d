import json
import shutil
import sqlite3
import sys
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import pytest

from tests.setup.desk import Desk
from tests.support.embedding_server import EmbeddingServer
from tests.support.machine import eventually
from tests.support.model_server import ModelServer
from ygg import Client
from ygg.setup import schedule
from ygg.setup.doctor import agents, external, machine


@pytest.fixture
def desk(scratch_home, tmp_path, monkeypatch):
    """Unlike the other tests' desk, it leaves install's closing checks on."""
    return Desk(scratch_home, tmp_path, monkeypatch)


def examine(ygg, code):
    """The checks by name. Of several with one name, the last."""
    report = ygg.json("doctor", code=code)
    assert report["ok"] == (code == 0)
    assert all(bool(check["fix"]) == (check["status"] != "ok") for check in report["checks"])
    first = next((each for each in report["checks"] if each["status"] == "failed"), None)
    assert report["next_step"].startswith(first["fix"] if first else "")
    return {check["name"]: check for check in report["checks"]}


def failures(checks):
    return {name: check["fix"] for name, check in checks.items() if check["status"] == "failed"}


def test_install_ends_with_checks_that_really_run_the_server_and_hooks(machine, desk):
    desk.has("claude", "opencode", "codex")
    report = machine.run("install", "--json", env={"PATH": str(desk.bin)}).json
    checks = {check["name"]: check for check in report["checks"]}
    assert machine.client.home.daemon_address()[0] in checks["daemon"]["detail"]
    assert "8 tools" in checks["Claude Code"]["detail"]
    assert checks["login service"]["detail"].endswith("systemd")
    assert [name for name, check in checks.items() if check["status"] != "ok"] == ["Codex hooks"]


def test_install_adds_the_tool_hooks_to_an_installation_that_lacks_them(ygg, desk, monkeypatch):
    # On a busy machine, a hook that runs out of time would give another warning.
    monkeypatch.setattr("ygg.setup.doctor.agents.run_hook", lambda *_, **__: "")
    theirs = {"matcher": "Edit", "hooks": [{"type": "command", "command": "prettier"}]}
    desk.has("claude")
    ygg("register")
    ygg("hooks")
    settings = desk.read(".claude/settings.json")
    del settings["hooks"]["PostToolUseFailure"]
    settings["hooks"]["PostToolUse"] = [theirs]
    desk.write(".claude/settings.json", json.dumps(settings, indent=2))
    verdict = examine(ygg, 0)["Claude Code hooks"]
    assert verdict["status"] == "warning"
    assert "PostToolUse, PostToolUseFailure" in verdict["detail"]

    checks = ygg.json("install", "--no-service")["checks"]
    hooks = desk.read(".claude/settings.json")["hooks"]
    first, ours = hooks["PostToolUse"]
    assert first == theirs
    assert "Read" in ours["matcher"].split("|")
    assert " hook tool " in hooks["PostToolUseFailure"][0]["hooks"][0]["command"]
    assert {check["name"]: check["status"] for check in checks}["Claude Code hooks"] == "ok"

    ygg("uninstall")
    assert desk.read(".claude/settings.json") == {"hooks": {"PostToolUse": [theirs]}}


def test_each_fault_of_a_host_has_its_fix(ygg, desk, monkeypatch):
    desk.has("claude", "cursor", "vscode", "opencode")
    with monkeypatch.context() as earlier:
        earlier.setattr(sys, "executable", "/gone/python")
        for verb in ("register", "hooks"):
            ygg(verb, "--host", "claude", "--host", "opencode")
        ygg("register", "--host", "cursor")
        earlier.setenv("YGG_HOME", str(desk.user / "other"))
        ygg("register", "--host", "claude-desktop")
    desk.write(".gemini/settings.json", "{broken")

    checks = examine(ygg, 1)
    stale = ["Claude Code", "Claude Code hooks", "OpenCode", "OpenCode hooks", "Cursor"]
    assert failures(checks) == {
        **dict.fromkeys(stale, "Run `ygg redeploy`"),
        "Claude Desktop": "Set YGG_HOME to that home, or run `ygg install --host claude-desktop` "
        "to use this one",
        "Cursor hooks": "Run `ygg hooks --host cursor`",
        "VS Code": "Run `ygg install --host gemini --host cursor --host vscode`",
        "Gemini CLI": "Fix it, then run this again",
    }
    assert "another home" in checks["Claude Desktop"]["detail"]
    assert "fix: Run `ygg redeploy`" in ygg("doctor", code=1).out


def test_what_was_left_out_on_purpose_is_no_failure(ygg, desk):
    desk.has("cursor", "vscode")
    ygg("register")
    ygg("unhooks")
    ygg("uninstall", "--host", "vscode")
    checks = examine(ygg, 0)
    assert (checks["Cursor hooks"]["detail"], checks["VS Code"]["detail"]) == (
        "turned off",
        "left out",
    )


@pytest.mark.parametrize("damaged", ["header", "a page that no query reads"])
def test_damage_is_found_and_the_file_is_kept(ygg, desk, damaged):
    ygg.remember("kiln " * 20_000)
    path = ygg.home / "ygg.sqlite"
    content = bytearray(path.read_bytes())
    start = 0 if damaged == "header" else content.index(b"kiln " * 800) // 4096 * 4096
    content[start : start + 4096] = b"\xff" * 4096
    path.write_bytes(content)

    assert "ygg repair" in failures(examine(ygg, 1))["database"]
    assert path.read_bytes() == content


def test_bad_settings_are_named_once(ygg, desk):
    (ygg.home / "config.json").write_text("{broken")
    assert failures(examine(ygg, 1)) == {"settings": "Fix it with `ygg config edit`"}


def test_a_service_that_was_turned_off(ygg, desk):
    ygg("install")
    shutil.rmtree(desk.bin / "enabled")
    assert failures(examine(ygg, 1)) == {"login service": "Run `ygg install`"}


def test_peers_and_a_frozen_daemon(linked, desk, ygg, monkeypatch):
    laptop, desktop = linked
    monkeypatch.setenv("YGG_HOME", str(laptop.home))
    assert examine(ygg, 0)["peer desktop"]["detail"].startswith("in sync")

    desktop.kill()
    laptop.save("Oil the hinge")
    eventually(lambda: not laptop.client.peers()[0]["connected"])
    assert examine(ygg, 0)["peer desktop"]["status"] == "warning"

    laptop.freeze()
    monkeypatch.setattr("ygg.system.thin_client.HANDSHAKE_S", 0.1)
    assert failures(examine(ygg, 1)) == {"daemon": "Run `ygg restart`"}


def test_a_repository_in_sync_behind_and_unplugged(ygg, desk, tmp_path):
    stick = tmp_path / "stick.git"
    ygg("sync", "--repo", stick, "--init")
    assert examine(ygg, 0)["repository"]["status"] == "ok"
    ygg.remember("Oil the hinge")
    assert "differs" in examine(ygg, 0)["repository"]["detail"]
    stick.rename(tmp_path / "elsewhere")
    assert "cannot be reached" in examine(ygg, 0)["repository"]["detail"]


def test_the_older_store_is_offered_until_it_is_imported(ygg, desk):
    fixture = Path(__file__).parents[1] / "fixtures" / "yggdrasil-0.16" / "memory.sqlite"
    store = desk.write(".yggdrasil/data/memory.sqlite", fixture.read_bytes())
    assert f"--from yggdrasil --path {store}" in examine(ygg, 0)["yggdrasil-memory"]["fix"]
    ygg("import", "--from", "yggdrasil", "--path", store)
    ygg("delete", ygg.json("list")[0]["id"])
    assert "yggdrasil-memory" not in examine(ygg, 0)


def mount(monkeypatch, kinds):
    disks = [SimpleNamespace(mountpoint=str(point), fstype=kind) for point, kind in kinds.items()]
    monkeypatch.setattr("psutil.disk_partitions", lambda all: disks)


def test_a_home_on_a_network_disk(ygg, desk, monkeypatch):
    mount(monkeypatch, {"/": "ext4", ygg.home.parent: "nfs4"})
    assert "is on nfs4" in examine(ygg, 0)["home"]["detail"]


@pytest.mark.parametrize(
    ("kinds", "kind"),
    [
        ({"/home": "nfs", "/home/a b": "ext4"}, ""),
        ({"/": "ext4", "/home/a b": "cifs"}, "cifs"),
        ({"/": "ext4", "/home/a": "nfs"}, ""),
        ({"/": "apfs", "/home/a b": "smbfs"}, "smbfs"),
    ],
)
def test_the_nearest_mount_counts(monkeypatch, kinds, kind):
    mount(monkeypatch, kinds)
    assert machine.sharing(Path("/home/a b/.yggdrasil")) == kind


def test_a_share_of_windows_is_a_network_drive():
    assert machine.sharing(PureWindowsPath("//nas/homes/me/.yggdrasil")) == "a network drive"


def test_codex_trusts_only_the_very_hook_that_was_approved():
    handler = {"type": "command", "command": "ygg hook prompt", "timeout": 10}
    state = {"trusted_hash": agents.codex_hash("UserPromptSubmit", handler)}
    config = {"hooks": {"state": {"any key": state}}}
    assert agents.codex_trusts(config, "UserPromptSubmit", handler)
    assert not agents.codex_trusts(config, "UserPromptSubmit", handler | {"timeout": 11})
    assert not agents.codex_trusts({}, "UserPromptSubmit", handler)


def test_the_distilling_model_is_asked_only_where_it_is_used(ygg, desk):
    assert examine(ygg, 0)["distilling model"]["detail"] == "not in use"
    with ModelServer("ollama", {"ok": True}) as server:
        ygg("config", "set", "distill_url", server.url)
        assert examine(ygg, 0)["distilling model"]["detail"].endswith("answers")
        assert "ollama pull absent" in ygg("install", "--bg-model", "absent").out
        assert "ollama pull absent" in failures(examine(ygg, 1))["distilling model"]


def test_a_daily_backup_needs_no_distilling_model(ygg, desk, tmp_path, monkeypatch):
    monkeypatch.setattr("ygg.models.headless.check_ready", lambda _settings: "asked")
    ygg("backup", "--to", tmp_path / "backups")
    assert [each.detail for each in external.distilling(Client())] == ["not in use"]
    schedule.set_daily("seed", "03:30", ["seed", "--yes"])
    assert [each.detail for each in external.distilling(Client())] == ["asked"]


def test_a_plugin_needs_uv_and_in_codex_trust(ygg, desk):
    enabled = '[plugins."ygg@ygg"]\nenabled = true\n'
    desk.write(".codex/config.toml", enabled)
    assert failures(examine(ygg, 1)) == {"Codex": "Install uv"}
    (desk.bin / "uv").touch(0o755)
    assert examine(ygg, 0)["Codex"]["status"] == "warning"
    desk.write(".codex/config.toml", enabled + '[hooks.state."ygg@ygg:hooks.json:stop:0:0"]\n')
    assert examine(ygg, 0)["Codex"]["status"] == "ok"


def test_an_embedding_model_that_stopped_answering(machine, desk, ygg, monkeypatch):
    monkeypatch.setenv("YGG_HOME", str(machine.home))
    machine.save("Oil the hinge")
    with EmbeddingServer() as server:
        for key, value in server.settings.items():
            machine.client.settings.set(key, value)
        ygg("reindex")
        assert examine(ygg, 0)["embedding model"]["detail"].endswith("vectors: 1")
        server.status = 500
        assert failures(examine(ygg, 1)).keys() == {"embedding model"}


def test_a_vault_that_is_away(ygg, desk, tmp_path):
    memory = ygg.remember("Oil the hinge")
    ygg("vault", tmp_path / "notes")
    assert examine(ygg, 0)["vault"]["status"] == "ok"
    (tmp_path / "notes").rename(tmp_path / "unplugged")
    ygg("delete", memory, code=None)
    assert examine(ygg, 0)["vault"]["status"] == "warning"


@pytest.mark.parametrize(
    ("version", "is_named"),
    [
        *((each, True) for each in [(3, 44, 5), (3, 45, 9), (3, 50, 6), (3, 51, 2)]),
        *((each, False) for each in [(3, 44, 6), (3, 50, 7), (3, 51, 3), (3, 53, 0)]),
    ],
)
def test_the_wal_reset_bug_is_named(ygg, desk, monkeypatch, version, is_named):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", version)
    assert ("WAL-reset" in examine(ygg, 0)["SQLite"]["detail"]) == is_named


def test_what_the_daemon_took_from_its_starter_is_shown_without_secrets(
    ygg, desk, new_machine, monkeypatch
):
    odd = {
        "YGG_RECALL_LIMIT": "0",
        "YGG_EMBED_URL": "http://me:sesame@127.0.0.1:1/v1?key=sesame",
        "YGG_EMBED_API_KEY": "sesame",
        "YGG_SOMETHING_NEW": "sesame",
        "OPENROUTER_API_KEY": "sesame",
        "https_proxy": "me:sesame/@x@127.0.0.1:1",
        "ALL_PROXY": "socks5://me:sesame?x@127.0.0.1:1",
    }
    monkeypatch.setenv("YGG_HOME", str(new_machine("laptop", env=odd).home))
    assert ygg.json("status")["environment"].keys() >= odd.keys()
    check = examine(ygg, 0)["environment"]
    assert check["status"] == "warning"
    for text in (ygg("status").out, check["detail"]):
        assert "YGG_RECALL_LIMIT=0" in text
        assert "https_proxy=********@127.0.0.1:1" in text
        assert "sesame" not in text
