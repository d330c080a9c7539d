"""What can be checked of the plugins without their hosts. The rest is in `tests/hosts/real`."""

import json
from pathlib import Path

import pytest

import ygg
from ygg.setup.hosts import entries, locations

ROOT = Path(__file__).parents[3]


def read(name):
    return json.loads((ROOT / name).read_text())


@pytest.mark.parametrize(
    "name",
    [
        ".claude-plugin/plugin.json",
        ".codex-plugin/plugin.json",
        ".gemini-extension/gemini-extension.json",
        ".mcpb/manifest.json",
    ],
)
def test_a_manifest_has_this_version_and_names_files_that_exist(name):
    manifest = read(name)
    assert manifest["version"] == ygg.__version__
    for value in manifest.values():
        assert not str(value).startswith("./") or (ROOT / value).exists()


@pytest.mark.parametrize("name", [".claude-plugin", ".codex-plugin", ".gemini-extension/hooks"])
def test_a_missing_or_failing_program_cannot_block_a_prompt(name):
    lines = [handler["command"] for *_, handler in entries.handlers(read(f"{name}/hooks.json"))]
    assert {line.endswith(entries.NEVER_FAIL) for line in lines} == {True}


@pytest.mark.parametrize(
    ("key", "name"),
    [
        ("claude", ".claude-plugin"),
        ("codex", ".codex-plugin"),
        ("gemini", ".gemini-extension/hooks"),
    ],
)
def test_a_plugin_watches_the_tools_that_an_installation_does(key, name):
    config = read(f"{name}/hooks.json")
    watched = [
        (event, entries.matcher_of(config, event, holder))
        for event, holder, handler in entries.handlers(config)
        if " hook tool " in handler["command"]
    ]
    (host,) = (host for host in locations.all_hosts() if host.key == key)
    assert watched == [(each.event, each.matcher) for each in host.hooks.form.triggers("tool")]
