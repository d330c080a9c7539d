"""The plugin, the extension and the bundle, with their vendors' own programs."""

import json
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from tests.agents.real.world import call
from tests.support.machine import eventually

pytestmark = [pytest.mark.hosts, pytest.mark.timeout(900)]

STATUS = "The glaze order form is half built"


@pytest.fixture
def with_uv(user, uv_cache):
    """uv and a Python, but no ygg."""
    from uv import find_uv_bin

    (user.world.bin / "uv").symlink_to(find_uv_bin())
    (user.world.bin / "python3").symlink_to(Path(sys.executable).resolve())
    user.env |= uv_cache
    user.run("sh", "-c", "command -v ygg", code=127)
    user.ygg("remember", STATUS, "--type", "project_status", env={"YGG_AUTOSTART": "off"})
    return user


def test_the_validators_pass(user, checkout):
    for manifest in ("plugin.json", "marketplace.json"):
        user.run("claude", "plugin", "validate", "--strict", checkout / ".claude-plugin" / manifest)
    user.run("gemini", "extensions", "validate", checkout / ".gemini-extension")
    user.run("mcpb", "validate", checkout / ".mcpb" / "manifest.json")


@pytest.mark.parametrize("host", ["claude", "codex"])
def test_the_plugin_is_enough_on_its_own(with_uv, checkout, host):
    user = with_uv
    files = set(checkout.rglob("*"))
    user.run(host, "plugin", "marketplace", "add", checkout)
    user.run(host, "plugin", "install" if host == "claude" else "add", "ygg@ygg")
    save = call(host, "ygg_remember", content="Oil the hinge", type="fix")
    if host == "codex":
        user.trust_codex_hooks()
    else:
        save["name"] = "mcp__plugin_ygg_yggdrasil__ygg_remember"
    # uv builds the environment now. The hook is waited for; the server may come too late.
    assert STATUS in user.ask(host, "hi")[0]

    first, _ = user.ask(host, "hi", save)
    assert first.count(STATUS) == 1
    assert "ygg:ygg" in first  # The skill.
    assert "Oil the hinge" in user.ygg("list", "--project", "kiln-shop").out
    assert set(checkout.rglob("*")) == files
    assert user.run("git", "status", "--porcelain", "--ignored").out == ""
    assert user.ygg("install", "--host", host, "--dry-run", "--json").json["changes"] == []


def test_the_plugins_last_hook_leaves_a_hand_over(with_uv, checkout, tmp_path):
    """Only SessionEnd is left to write it, which Claude Code gives 1.5 s whatever a plugin asks."""
    user, plugin = with_uv, shutil.copytree(checkout, tmp_path / "plugin")
    hooks = json.loads((path := plugin / ".claude-plugin/hooks.json").read_text())
    del hooks["hooks"]["Stop"]
    path.write_text(json.dumps(hooks))
    user.ygg("config", "set", "handover", "on", env={"YGG_AUTOSTART": "off"})
    user.run("claude", "plugin", "marketplace", "add", plugin)
    user.run("claude", "plugin", "install", "ygg@ygg")
    user.ask("claude", "Make the kiln controller survive a power cut")
    eventually(lambda: "power cut" in user.ygg("handover").out)


def test_the_plugin_blocks_no_prompt_when_uv_fails(user, checkout):
    failing = user.world.bin / "uv"
    failing.write_text("#!/bin/sh\nexit 2\n")
    failing.chmod(0o755)
    user.run("claude", "plugin", "marketplace", "add", checkout)
    user.run("claude", "plugin", "install", "ygg@ygg")
    assert "marzipan" in user.ask("claude", "The codeword is marzipan")[0]


def test_the_gemini_extension(user, checkout):
    (user.world.bin / "ygg").symlink_to(Path(sys.executable).with_name("ygg"))
    user.ygg("remember", STATUS, "--type", "project_status")
    user.run("gemini", "extensions", "install", "--consent", checkout / ".gemini-extension")

    recall = call("gemini", "ygg_recall", query="glaze")
    allowed = ["--allowed-mcp-server-names", "yggdrasil"]
    first, second = user.ask("gemini", "hi", recall, options=allowed)
    assert (first.count(STATUS), second.count(STATUS)) == (1, 2)
    assert user.ygg("install", "--host", "gemini", "--dry-run", "--json").json["changes"] == []


def test_the_bundle_unpacks_and_serves(with_uv, checkout):
    user = with_uv
    bundle, unpacked = user.home / "ygg.mcpb", user.home / "unpacked"
    source = shutil.copytree(checkout, user.home / "source")
    shutil.copy(source / ".mcpb" / "manifest.json", source)
    user.run("mcpb", "pack", source, bundle)
    user.run("mcpb", "unpack", bundle, unpacked)
    user.run("mcpb", "validate", unpacked / "manifest.json")

    started = json.loads(zipfile.Path(bundle, "manifest.json").read_text())["server"]["mcp_config"]
    words = [word.replace("${__dirname}", str(unpacked)) for word in started["args"]]
    recall = {"name": "ygg_recall", "arguments": {"query": "glaze"}}
    messages = [
        {"id": 1, "method": "initialize", "params": {"protocolVersion": "2025-06-18"}},
        {"id": 2, "method": "tools/call", "params": recall},
    ]
    requests = "".join(json.dumps({"jsonrpc": "2.0", **each}) + "\n" for each in messages)
    assert STATUS in user.run(started["command"], *words, stdin=requests).out
