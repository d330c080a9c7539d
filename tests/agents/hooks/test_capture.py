"""Fixes after failures, notes at files and nudges, event by event, with no daemon."""

import json
import os
import time
from pathlib import Path

import pytest

from tests.agents.hooks.test_respond import hook
from tests.support.checkouts import repository
from tests.support.spaces import ACME, clone, standing_in
from tests.support.stores import files_holding
from ygg.agents.hooks.tool_event import is_uneventful
from ygg.system import activity, marks
from ygg.system.marks import checksum, file_mark

pytestmark = pytest.mark.usefixtures("own_home")

ERROR = "ModuleNotFoundError: No module named 'yaml'"
OUTPUT = f'Traceback (most recent call last):\n  File "/srv/app.py", line 3\n{ERROR}'
FIX = f"On `{ERROR}`, activate the venv"
RULE = "From now on use pnpm for installs"
NUDGE = "ygg_remember"


def ran(command="python app.py", name="Bash", **result):
    return {"tool_name": name, "tool_input": {"command": command}, **result}


def read(path):
    return {"tool_name": "Read", "tool_input": {"file_path": str(path)}}


FAILED, PASSED = ran(error=f"Exit code 1\n{OUTPUT}"), ran(tool_response={"stdout": "fine"})


def tool(payload, **more):
    """As the process does it: what the quick look passes over is never answered."""
    payload = {"session_id": "one", **payload, **more}
    is_quiet = is_uneventful(json.dumps(payload).encode(), os.getcwd(), os.environ["YGG_HOME"])
    return "" if is_quiet else hook("tool", **payload)


@pytest.mark.parametrize(
    "payload",
    [
        FAILED,
        ran(tool_response=OUTPUT),
        ran(name="run_shell_command", tool_response={"llmContent": f"{OUTPUT}\nExit Code: 1"}),
        ran(name="bash", tool_response={"output": OUTPUT, "exit_code": 1}),
        ran(name="Shell", tool_output=json.dumps({"output": OUTPUT, "exitCode": 1})),
        ran("python app.py 2>&1 | tail", tool_response={"stdout": OUTPUT}),
        ran(error="noise\n" * 100_000 + OUTPUT),
    ],
    ids=["claude", "codex", "gemini", "opencode", "cursor", "piped", "long"],
)
def test_a_failure_brings_its_fix_once(local, payload):
    local.save(FIX, type="fix", project="studio")
    local.save("On `No module named 'django'`, install the requirements", type="fix")
    told = tool(payload)
    assert "activate the venv" in told
    assert "other project: studio" in told
    assert "django" not in told
    assert tool(payload) == ""


@pytest.mark.parametrize(
    "payload",
    [
        ran(tool_response={"stdout": OUTPUT}),
        ran("cat old.log", tool_response=OUTPUT),
        ran("grep x app.py", error="Exit code 1"),
        FAILED | {"is_interrupt": True},
        read("old.log") | {"tool_response": OUTPUT},
        {"tool_name": ["x"], "tool_input": 5, "error": {}, "cwd": 3},
        read("a\0\ud800"),
    ],
)
def test_what_did_not_fail_brings_no_fix(local, payload):
    local.save(FIX, type="fix")
    assert tool(payload) == ""


def test_a_fix_comes_after_the_brief_held_it_and_by_its_cue(local):
    local.save("Activate the venv", type="fix", when=ERROR)
    assert "Activate the venv" in hook("session-start")
    assert "Activate the venv" in tool(FAILED)


def test_the_fix_with_the_same_numbers_is_first(local):
    for version in ("3.5", "3.6", "3.7"):
        local.save(f"`Error: Python {version} or above is required`: use {version}", type="fix")
    assert "use 3.5" in tool(ran(error="Error: Python 3.5 or above is required"))


def test_archived_private_and_other_projects_rules_stay_out(local):
    local.edit(id=local.save(f"{FIX} (old)", type="fix"), archived=True)
    local.save(f"{FIX} (ours)", type="convention", project="studio")
    local.save(f"{FIX} (secret)", type="fix", project="diary")
    local.set_project(project="diary", private=True)
    assert tool(FAILED) == ""


@pytest.mark.parametrize(
    "payload",
    [
        read("src/cart.py"),
        {"tool_name": "edit", "tool_input": {"filePath": "./src/cart.py"}},
        ran("*** Begin Patch\n*** Update File: src/cart.py\n", "apply_patch"),
        ran("sed -n '1,80p' src/cart.py", tool_response="text"),
    ],
)
def test_a_note_comes_once_at_its_file_and_again_for_a_subagent(local, payload):
    local.engine.upkeep()
    local.save("Totals are in cents", files=["src/cart.py"])
    local.save("Another project's cart", files=["src/cart.py"], project="studio")
    assert tool(read("src/other.py")) == ""
    told = tool(payload)
    assert "src/cart.py" in told
    assert "in cents" in told
    assert "Another" not in told

    local.engine.upkeep()
    assert tool(payload) == ""
    assert "in cents" in tool(payload, agent_id="helper")


@pytest.mark.parametrize(
    ("payload", "cwd"),
    [
        (ran("cd web/src && cat money.ts"), "."),
        (ran("cd web/src && cat money.ts"), "web/src"),
        (ran("cd .. && cat src/money.ts"), "web"),
        (ran("cd 'web'; cd -P src\nhead -n 5 money.ts | wc"), "."),
        (ran("(cd web/src && cat money.ts)"), "."),
        (ran("(cd /tmp; ls); cd web; pushd /; popd; cd ..; cd -; cat src/money.ts"), "."),
        (ran("cd ~/../shop/web && cat src/money.ts"), "web/src"),
        (ran("Set-Location -Path web; Get-Content src/money.ts", "PowerShell"), "."),
        (ran("cd web && apply_patch <<'E'\n*** Update File: src/money.ts\nE"), "."),
        ({"tool_name": "bash", "tool_input": {"cmd": "cat money.ts", "workdir": "web/src"}}, "."),
    ],
)
def test_a_note_comes_for_a_file_that_is_read_in_another_folder(local, payload, cwd):
    repository(".", files=["web/src/money.ts", "api/money.ts"])
    local.save("Totals are in cents", files=["web/src/money.ts"])
    local.engine.upkeep()
    assert tool(ran("cd api && cat money.ts"), cwd=os.getcwd()) == ""
    assert "in cents" in tool(payload, cwd=os.path.abspath(cwd))


def test_a_note_returns_after_compaction(local):
    local.context.settings.set("bootstrap_limit", "0")
    local.save("Totals are in cents", files=["cart.py"], type="lesson")
    assert "in cents" in tool(read("cart.py"))
    assert "in cents" not in hook("session-start", source="compact")
    assert "in cents" in tool(read("cart.py"))


def test_a_note_says_that_its_file_has_changed(local):
    Path("cart.py").write_text("cents")
    standing_in(local, clone(Path.cwd(), "git@example.com:me/shop.git"))(
        "remember", content="Totals are in cents", project="shop", files=["cart.py"]
    )
    Path("cart.py").write_text("floats")
    assert "cart.py changed" in tool(read("cart.py"))


@pytest.mark.parametrize(
    "anchor", ["db", "*.sql", "db/**/*.{sql,py}", "{db/old,x/y/z}/*", "**/0*", "db/old/01.sql"]
)
def test_the_hints_pass_over_no_file_that_has_a_note(local, anchor):
    local.save("Migrations never change", files=[anchor], project="global")
    local.engine.upkeep()
    assert "never change" in tool(read("db/old/01.sql"))


def test_many_notes_are_counted(local):
    for number in range(7):
        local.save(f"Note {number} on the cart", files=["cart.py"])
    assert "2 more on cart.py" in tool(read("cart.py"))


@pytest.mark.parametrize("how", ["delete", "leave"])
def test_a_space_is_unseen_from_outside_and_its_erasure_reaches_the_hooks_files(
    local, tmp_path, how
):
    local.new_space(name="work", remotes=[ACME])
    billing = clone(tmp_path / "billing", "git@github.com:acme/billing.git")
    at_work = standing_in(local, billing)
    key = at_work("remember", content=FIX, type="fix", project="billing", files=["merger.py"])["id"]
    at_work("remember", content=RULE, project="billing")
    kept = local.save("I like tea", project="global")
    local.engine.upkeep()
    assert tool(FAILED) == tool(read("merger.py")) == ""
    assert NUDGE in hook("prompt", prompt=RULE)

    inside = {"cwd": str(billing), "session_id": "two"}
    assert "the venv" in tool(read("merger.py"), **inside)
    assert "the venv" in tool(FAILED, **inside)
    assert "tea" in hook("session-start", **inside)
    traces = [key[4:16], checksum("merger.py"), file_mark(str(billing / "merger.py"))]
    assert all(files_holding(local.home.run, each) for each in traces)

    local.delete(id=key) if how == "delete" else local.erase_space(space="work", force=True)
    local.engine.upkeep()
    for trace in (*traces, "merger", "venv", "billing", "pnpm"):
        assert not files_holding(local.home.run, trace)
    assert files_holding(local.home.run, kept)
    assert (local.home.run / marks.HINTS_FILE).exists()


def test_a_rule_is_nudged_once_unless_it_is_saved(local):
    assert NUDGE in hook("prompt", prompt=RULE)
    assert hook("prompt", prompt=RULE) == ""
    local.save("Use pnpm for installs, not npm", project="global")
    assert NUDGE not in hook("prompt", prompt=RULE, session_id="two")
    assert NUDGE in hook("prompt", prompt="Never use pnpm for installs", session_id="two")


def test_a_correction_is_nudged_the_second_time():
    assert hook("prompt", prompt="No, use tabs in makefiles") == ""
    assert hook("prompt", prompt="No, the other button") == ""
    assert NUDGE in hook("prompt", prompt="Use tabs in makefiles, not spaces")


def test_a_conversation_gets_three_nudges_also_across_compaction():
    told = []
    for thing in ("tabs", "pnpm", "sqlite", "ruff"):
        told.append(NUDGE in hook("prompt", prompt=f"Always use {thing}"))
        hook("session-start", source="compact")
    assert told == [True, True, True, False]


def test_a_command_that_failed_twice_and_now_passes_is_nudged_once():
    assert [tool(each) for each in (FAILED, PASSED, FAILED)] == ["", "", ""]
    unknown = ran("python app.py -q | tail -1", tool_response={"stdout": "2 failed, 1 passed"})
    for other in (ran("ls", tool_response=""), unknown, ran(error="x", is_interrupt=True)):
        assert tool(other) == ""
    assert NUDGE in tool(ran("cd . && python app.py -v", tool_response={"stdout": "fine"}))
    assert tool(PASSED) == ""


def test_a_failure_whose_fix_is_saved_is_not_nudged(local):
    local.save(FIX, type="fix")
    assert [bool(tool(each)) for each in (FAILED, FAILED, PASSED)] == [True, False, False]


def test_a_setting_turns_nudges_off(local):
    local.context.settings.set("nudges", "off")
    assert hook("prompt", prompt=RULE) == ""
    assert [tool(each) for each in (FAILED, FAILED, PASSED)] == ["", "", ""]


@pytest.mark.parametrize(
    "payload",
    [
        {"prompt": "<task-notification>\n<summary>{}</summary>\n</task-notification>\nRead it."},
        {"prompt": '<teammate-message teammate_id="a">{}</teammate-message>'},
        {"prompt": "<system-reminder>{}</system-reminder> good morning"},
        {"prompt": "{}", "source": "loop_wakeup"},
    ],
)
def test_a_hosts_own_notice_is_neither_searched_nor_nudged(local, payload):
    local.save("The kiln thermostat drifts when cold")
    words = "The kiln thermostat drifts when cold. From now on use pnpm."
    assert hook("prompt", **payload | {"prompt": payload["prompt"].format(words)}) == ""
    assert "thermostat" in hook("prompt", prompt="The `<task-notification>` kiln thermostat drifts")


def test_the_week_counts_what_was_given_and_the_saves_that_followed(local, new_local):
    activity.note(local.home, [activity.FIX], time.time() - 7.5 * 86400)
    local.save(FIX, type="fix")
    hook("session-start")
    local.save("Totals are in cents", files=["cart.py"])
    local.save("The kiln thermostat drifts when cold")
    hook("prompt", prompt="why does the kiln thermostat drift?")
    tool(FAILED)
    tool(read("cart.py"))
    hook("prompt", prompt=RULE)
    hook("prompt", prompt="Never deploy on Friday")
    desktop = new_local("desktop")
    desktop.save("Saved on another machine meanwhile")
    local.take(desktop.shared_lines())
    local.save("Use pnpm")

    ones = dict.fromkeys(("briefs", "recalled", "fixes", "file_notes", "saves_after_nudges"), 1)
    assert local.this_week() == ones | {"nudges": 2}
