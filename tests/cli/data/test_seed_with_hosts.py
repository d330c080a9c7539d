"""Distilling through hosts, played by scripts. `tests/agents/real` has the real ones."""

import json
import os
import sys

import pytest

from tests.support.samples import texts, write_rows
from tests.support.transcripts import claude_row, install_samples
from ygg.models import headless

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the stand-ins are scripts")

STAND_IN = """\
import json, os, sys, time
from pathlib import Path
me = Path(sys.argv[0])
if sys.argv[1] == "features":
    sys.exit(print("hooks  stable  true"))
call = {"host": me.name, "question": sys.stdin.read(), "env": dict(os.environ), "pid": os.getpid()}
with me.with_name("calls.jsonl").open("a") as log:
    print(json.dumps(call), file=log)
mood = os.environ.get(f"MOOD_{me.name}")
if mood == "signed out":
    sys.exit("Please sign in")
time.sleep(600 if mood == "stuck" else 0)
note = {"type": "lesson", "content": f"The lesson of {me.name} on \\uff20types/node"}
answer = "Gladly!" if mood == "chatty" else f"```json\\n{json.dumps({'memories': [note]})}\\n```"
print(answer if me.name == "codex" else json.dumps({"result": answer, "response": answer}))
"""


@pytest.fixture
def calls(tmp_path, scratch_home, monkeypatch):
    """Gives the calls that the hosts have got."""
    (folder := tmp_path / "bin").mkdir()
    for host in ("claude", "codex", "gemini"):
        (folder / host).write_text(f"#!{sys.executable} -IS\n{STAND_IN}")
        (folder / host).chmod(0o700)
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setattr(headless, "_USUAL_FOLDERS", ())
    install_samples(scratch_home)
    (log := folder / "calls.jsonl").touch()
    return lambda: [json.loads(line) for line in log.read_text().splitlines()]


def hosts(calls):
    return sorted(call["host"] for call in calls())


def test_each_transcript_goes_only_to_its_own_host_after_an_estimate(ygg, calls, monkeypatch):
    monkeypatch.setenv("CLAUDECODE", "1")
    estimate = ygg("seed", "--with", "host", code=2).err
    assert "from seed:codex would go to codex" in estimate
    assert "leaves 20 for today" in estimate
    assert calls() == []

    done = ygg.json("seed", "--with", "host", "--yes")
    assert (hosts(calls), done["unserved"]) == (["claude", "codex", "gemini"], {"opencode": 1})
    assert {(each["source"], each["content"]) for each in ygg.json("list")} == {
        (f"seed:{host}", f"The lesson of {host} on @types/node") for host in hosts(calls)
    }
    for call in calls():
        assert (call["env"]["YGG_HOOKS"], call["env"].get("CLAUDECODE")) == ("off", None)
        assert "nightly export" in call["question"]

    assert "would go to claude" in ygg("seed", "--with", "claude", "--yes").err
    assert hosts(calls).count("claude") == 2


def test_the_daily_cap_holds_across_runs_and_ends_with_the_day(ygg, calls, monkeypatch):
    ygg("config", "set", "distill_with", "host")
    ygg("config", "set", "distill_daily_calls", "2")
    for _ in range(2):
        assert "today's cap of 2 calls" in ygg("seed", "--yes", code=1).err
        assert len(calls()) == 2
    monkeypatch.setattr("ygg.importers.distill.Distillers._today", lambda _: "tomorrow")
    ygg("seed", "--yes")
    assert len(texts(ygg)) == 3


def test_a_space_that_allows_only_local_models_reaches_no_host(ygg, calls):
    ygg("space", "new", "work", "--local-models")
    ygg("space", "move", "ledger", "work", "--yes")
    assert ygg.json("seed", "--with", "claude", "--yes")["withheld"] == {"work": 4}
    assert calls() == []


@pytest.mark.parametrize(
    ("mood", "said"),
    [("signed out", "Please sign in"), ("chatty", "not answer in JSON"), ("stuck", "no answer")],
)
def test_one_failing_host_holds_up_no_other(ygg, calls, monkeypatch, mood, said):
    monkeypatch.setenv("MOOD_codex", mood)
    ygg("config", "set", "distill_with", "host")
    if mood == "stuck":  # Only Codex may meet the short limit.
        source = os.path.expanduser("~/.codex/sessions")
        failed = ygg("distill", source, "--yes", "--timeout", "1", code=1)
    else:
        failed = ygg("seed", "--yes", code=1)
        assert len(texts(ygg)) == 2
    assert said in failed.out + failed.err
    for call in calls():
        with pytest.raises(ProcessLookupError):
            os.kill(call["pid"], 0)
    monkeypatch.delenv("MOOD_codex")
    ygg("seed", "--yes")
    assert len(texts(ygg)) == 3


def test_no_file_is_named_to_a_host_and_a_missing_one_is_no_success(ygg, calls, tmp_path):
    file = write_rows(tmp_path / "chat.jsonl", claude_row("Read @/etc/hosts first"))
    ygg("distill", file, "--with", "host", "--yes")
    assert "@" not in calls()[0]["question"]
    (tmp_path / "bin/claude").unlink()
    assert "no command" in ygg("distill", file, "--with", "host", "--force", code=1).err
    assert "for a server" in ygg("seed", "--with", "host", "--model", "big", code=2).err
