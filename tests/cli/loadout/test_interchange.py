"""Replays what loadout-os 1.0.3 was given, and compares with what it printed and wrote."""

import json
import os

from tests.support.routing import FIXTURES
from ygg.loadout import hook

EXPECTED = FIXTURES / "expected"
# Wording, times and Node's version. Whether such a field is there still counts.
OWN = {"message", "hint", "reason", "generated", "timestamp", "nodeVersion"}
LINKED = {
    "id": "linked-topic",
    "path": "linked.md",
    "keywords": ["linked", "topic"],
    "patterns": [],
    "priority": "domain",
    "summary": "Markdown link form",
    "triggers": {"task": True, "plan": True, "edit": False},
    "tokens_est": 6,
    "lines": 4,
}


def comparable(value, root):
    if isinstance(value, dict):
        if value.get("malformed"):
            value = value | {"error": bool(value["error"])}
        if "status" in value:  # A check, whose advice is ours.
            value = {key: value[key] for key in ("id", "status")}
        return {key: "" if key in OWN else comparable(each, root) for key, each in value.items()}
    if isinstance(value, list):
        return [comparable(each, root) for each in value]
    if isinstance(value, str):
        return value.removeprefix(f"{root}{os.sep}").replace(os.sep, "/")
    return value


def expected(name):
    """With each of loadout-os's known faults corrected."""
    text = (EXPECTED / name).read_text("utf-8")
    text = text.replace("facturation-lectronique", "facturation-electronique")  # A lost accent.
    text = text.replace(".claude/rules/", ".claude/loadout/")  # The default folder.
    text = text.replace('"*Component tests** come', '"Component tests come')  # Markup.
    text = text.replace("Memory: Logging", "Structured logs, trace ids and what must be masked")
    data = json.loads(text)
    if name.startswith(("memories-index", "refresh")):
        entries = {entry["id"]: entry for entry in data.get("index", data)["entries"]}
        entries["timetable-import"]["keywords"] = (  # Without the words of a fenced comment.
            "daylight hand import running saving timetable".split()
        )
        entries["facturation-electronique"]["keywords"] = (
            "avoirs des facturation factures numérotation tva électronique".split()
        )
    if name in ("dead.json", "report.json"):  # A manual entry is not dead.
        assert (data["dead"] if name == "report.json" else data).pop()["id"] == "outage-postmortem"
    if name.startswith("broken"):
        with_link_understood(name, data)
    return data


def with_link_understood(name, data):
    if name == "broken-index.json":
        data["index"]["entries"].append(LINKED)
        data["index"]["budget"]["on_demand_total_est"] += 6
    elif name == "broken-validate.json":
        assert "linked.md" in data["issues"].pop(1)["message"]
        data["warnings"] -= 1
    else:
        data["topEntries"].insert(4, {"id": "linked-topic", "tokens": 6, "priority": "domain"})
        changes = {"entryCount": 1, "domainCount": 1, "orphanCount": -1, "savingsPercent": 2}
        for key in ("totalTokens", "topicTokens", "onDemandTotalEst"):
            changes[key] = 6
        data |= {key: data[key] + change for key, change in changes.items()}


def test_every_recorded_case(loadout, samples, monkeypatch, files_in):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(samples / "home"))
    (samples / "home").mkdir()
    (samples / "usage.jsonl").touch()

    def agree(found, name):
        assert comparable(found, samples) == comparable(expected(name), samples), name

    cases = [json.loads(line) for line in (EXPECTED / "cases.jsonl").read_text().splitlines()]
    assert len(cases) == 33
    for case in cases:
        with monkeypatch.context() as patch:
            patch.chdir(samples / case["cwd"])
            for name, value in case["env"].items():
                patch.setenv(name, value)
            result = loadout(*case["argv"], code=case["exit"])
        if case["error"]:
            assert f"[{case['error']}] " in result.err, case["name"]
        if case["stdout"]:
            agree(result.json, case["stdout"])

    written = files_in(samples)
    agree(json.loads(written["store/memory/index.json"]), "refresh-store-index.json")
    agree(json.loads(written["home/.ai-loadout/index.json"]), "refresh-published-index.json")
    theirs = files_in(EXPECTED / "after-split" / ".claude")
    index = json.loads(written["project/.claude/loadout/index.json"])
    assert (
        comparable(index["entries"], samples)
        == (expected("after-split/.claude/rules/index.json")["entries"])
    )
    for name in (name for name in theirs if name.startswith("rules/") and name.endswith(".md")):
        assert written[name.replace("rules/", "project/.claude/loadout/")] == theirs[name]
    main = written["project/.claude/CLAUDE.md"]
    assert main.startswith(theirs["CLAUDE.md"].partition(b"---")[0])
    rows = theirs["CLAUDE.md"].replace(b"/rules/", b"/loadout/").splitlines()[-4:]
    assert main.splitlines()[-4:] == rows


def test_the_hook_points_and_logs_as_recorded(loadout, samples, scratch_home):
    loadout("refresh", "--store", samples / "store" / "memory")
    for case in expected("hook.json"):
        given = case["stdin"]
        text = hook.pointers(given["prompt"], None, given["session_id"], first_prompt=True)
        theirs = case["stdout"]["hookSpecificOutput"]["additionalContext"]
        ours = text.replace(f"{samples}{os.sep}", "").replace(os.sep, "/")
        assert ours.splitlines()[1:] == theirs.splitlines()[1:]

    def events(path):
        lines = path.read_text().splitlines()
        return [comparable(json.loads(line), samples) | {"score": None} for line in lines]

    log = scratch_home / ".ai-loadout" / "usage.jsonl"
    assert events(log) == events(EXPECTED / "hook-usage.jsonl")
