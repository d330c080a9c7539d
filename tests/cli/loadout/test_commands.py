import json
import sys

import pytest

from tests.support.machine import eventually

PROMPT = "Stripe sent the refund webhook twice"


@pytest.fixture
def store(loadout, samples):
    loadout("refresh", "--store", samples / "store" / "memory")
    return samples / "store" / "memory"


def test_match_gives_reasons_and_logs_nothing_but_show_does(loadout, store):
    core, refunds = loadout("match", PROMPT, "--json").json
    assert (core["id"], core["priority"], core["score"]) == ("house-rules", "core", 1)
    assert refunds["path"] == str(store / "payments" / "refunds.md")
    assert refunds["reason"] == "keywords [refund, stripe, webhook] + text [twice]"
    assert "row lock" in loadout("show", "outage-postmortem").out
    (used,) = loadout("usage", "--json").json
    assert (used["entryId"], used["modes"]) == ("outage-postmortem", ["manual"])
    assert "Did you mean refunds?" in loadout("show", "refund", code=1).err
    (store / "cache.md").unlink()
    assert "[FILE_NOT_FOUND]" in loadout("show", "seat-cache", code=1).err


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("memories index store/memory", "seat-cache\tdomain\t57"),
        ("memories stats store/memory/MEMORY.md", "857 tokens (72%)"),
        ("memories health store/memory", "found"),
        ("rules analyze project/.claude/CLAUDE.md", "moves to .claude/loadout/github-actions.md"),
        ("rules stats project/.claude/CLAUDE.md", "353 tokens (63%)"),
        ("resolve --global layers/global --org layers/org.json", "release: org overrides global"),
        ("explain refunds", "the global layer"),
        ("overlaps", "redis\tseat-cache, outage-postmortem"),
        ("budget", "db-migrations (113)"),
        ("dead", "refunds\t88"),
        ("validate", "is valid"),
        ("report --jsonl usage.jsonl", "8 events and 1 unreadable line"),
        ("doctor --store store/memory", "pass  index-parse"),
        ("rules", "split"),
    ],
)
def test_plain_output(loadout, store, samples, monkeypatch, command, shown):
    monkeypatch.chdir(samples)
    assert shown in loadout(*command.split()).out


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("nonsense", "BAD_USAGE"),
        ("--nonsense", "BAD_USAGE"),
        ("explain", "BAD_USAGE"),
        ("validate nowhere.json", "FILE_NOT_FOUND"),
        ("memories index .", "FILE_NOT_FOUND"),
        ("rules split", "FILE_NOT_FOUND"),
        ("rules split --undo", "NOTHING_TO_UNDO"),
        ("hook test --repo-root nowhere", "HOOK_NOT_RUN"),
    ],
)
def test_errors_have_codes(loadout, command, code):
    assert loadout(*command.split(), code=1).err.startswith(f"[{code}] ")


@pytest.mark.parametrize(
    ("commands", "drift", "wired"),
    [
        ([f'"{sys.executable}" -P -m ygg hook prompt --host codex'], "pass", "pass"),
        (["/gone/python -P -m ygg hook prompt"], "fail", "pass"),
        ([f'"{sys.executable}" -m ygg hook prompt', "node loadout-hook.mjs"], "warn", "pass"),
        (["ygg hook session-start"], "warn", "fail"),
    ],
)
def test_doctor_reads_the_hosts_settings(loadout, store, scratch_home, commands, drift, wired):
    handlers = [{"type": "command", "command": command} for command in commands]
    (scratch_home / ".codex").mkdir()
    settings = {"hooks": {"UserPromptSubmit": [{"hooks": handlers}]}}
    (scratch_home / ".codex" / "hooks.json").write_text(json.dumps(settings))
    report = loadout("doctor", "--store", store, "--json", code=int("fail" in (drift, wired))).json
    statuses = {check["id"]: check["status"] for check in report["checks"]}
    assert (statuses["hook-drift"], statuses["hook-wired"]) == (drift, wired)


def test_hook_test_runs_the_real_hook_and_leaves_the_log(
    loadout, store, scratch_home, machine, monkeypatch
):
    monkeypatch.setenv("YGG_HOME", str(machine.home))

    def answered():  # On a busy machine, a hook may give up at its deadline.
        result = loadout("hook", "test", "--prompt", PROMPT, "--json", code=None).json
        return result["ran"] and result

    result = eventually(answered)
    assert (result["exitCode"], result["injected"]) == (0, True)
    assert "refunds.md" in result["additionalContext"]
    assert not (scratch_home / ".ai-loadout" / "usage.jsonl").exists()


def test_split_takes_the_lazy_flag_of_loadout_os_but_does_not_list_it(loadout, samples):
    command = ("rules", "split", samples / "project/.claude/CLAUDE.md", "--dry-run")
    assert loadout(*command, "--lazy").out == loadout(*command).out
    assert "--lazy" not in loadout(*command, "--help").out


def test_a_summary_has_the_text_of_a_link_that_is_defined_elsewhere(loadout, tmp_path):
    steps = "- A step\n" * 15
    (file := tmp_path / "CLAUDE.md").write_text(f"## Kiln\nSee [the log][a].\n{steps}\n[a]: b.md\n")
    (proposal,) = loadout("rules", "analyze", file, "--json").json["proposals"]
    assert proposal["suggestedSummary"] == "See the log."
