"""One list of turns from every host, and reading on from a bookmark."""

import gzip
import json
import shutil
import sqlite3
import tracemalloc
from contextlib import closing

import msgspec
import pytest

from tests.support.samples import write, write_rows
from tests.support.transcripts import SAMPLES, append, claude_row, claude_tool, install_samples
from ygg.agents import resuming
from ygg.domain import notices
from ygg.domain.chat import COMMAND, EDIT, FAILED, PASSED, PROMPT, UNKNOWN, Turn, work_of
from ygg.importers.distill import TranscriptWork
from ygg.importers.drafts import ImportJob
from ygg.importers.report import Report
from ygg.importers.transcripts import files, turns
from ygg.system.home import Home

TOKEN = "ghp_" + "a1B2" * 9


def read(path, bookmark=None, report=None):
    return turns.read(files.of_hook("", "", str(path)), report or Report(), bookmark)


def texts(path):
    return [turn.text for turn in read(path).turns]


def as_written(name):
    return work_of(read(SAMPLES / "as-written" / f"{name}.jsonl").turns)


def linked(id, parent, text, speaker="user", **more):
    return claude_row(text, speaker, uuid=id, parentUuid=parent, **more)


def at(second):
    return {"timestamp": f"2026-12-01T10:00:{second:02}Z"}


def meta(id, **more):
    return {"type": "session_meta", "payload": {"id": id, "cwd": "/srv/kiln", **more}}


def event(type, **more):
    return {"type": "event_msg", "payload": {"type": type, **more}}


def asked(text):
    return event("user_message", message=text)


def item(type, **more):
    return {"type": "response_item", "payload": {"type": type, **more}}


def test_the_samples_that_are_easy_to_misread():
    assert as_written("codex-editor-context").task == "Make the cooling ramp configurable"
    slash = as_written("claude-slash-command")
    assert (slash.task, slash.files) == ("/fix-flaky", ["test_tides.py"])
    rewound = as_written("claude-rewound")
    assert (rewound.todos, rewound.failed_command) == ([], "")
    assert rewound.latest == "Just add a loading spinner"
    assert "stay on SQLite" in as_written("claude-typed-mid-turn").latest
    assert as_written("claude-task-numbers").todos == []
    assert as_written("codex-older-rollout").files == ["bill.py"]


@pytest.mark.parametrize(
    ("prompt", "typed"),
    [
        ("# Files mentioned by the user:\n\n## a.py: /a.py\n\n## My request for Codex:\nGo", "Go"),
        ("<ide_selection>The user selected: never use tabs</ide_selection>\nGo", "Go"),
        ("Here is the user's editor context as a JSON object.\n```json\n{}\n```\nGo", "Go"),
        ("Go\n--- Content from referenced files ---\nx = 1\n--- End of content ---", "Go"),
        ('<file name="/a.py">\nx = 1\n</file>\nGo', "Go"),
        (
            '<user_input mode="act">Go</user_input>\n<environment_details>x</environment_details>',
            "Go",
        ),
        (
            "<command-name>/fix</command-name>\n<command-args>the tides</command-args>",
            "/fix the tides",
        ),
        ('<skill name="fix" location="/s">\nSteps\n</skill>\n\nthe tides', "/fix the tides"),
        ("<command-name>/model</command-name><command-args>large</command-args>", ""),
        ("/compact keep the plan", ""),
        ("/config/app.yaml is wrong", "/config/app.yaml is wrong"),
        ("What is `<ide_selection>` for?", "What is `<ide_selection>` for?"),
    ],
)
def test_only_what_was_typed_is_a_prompt(prompt, typed):
    assert notices.typed(prompt) == typed


def test_the_hosts_own_commands_and_queued_notices_are_no_prompts(tmp_path):
    def queued(prompt, mode):
        attachment = {"type": "queued_command", "commandMode": mode, "prompt": prompt}
        return {"type": "attachment", "sessionId": "s-1", "attachment": attachment}

    path = write_rows(
        tmp_path / "s.jsonl",
        claude_row("<command-name>/brand-new-setting</command-name>"),
        claude_row("<local-command-stdout>Set</local-command-stdout>"),
        claude_row("first"),
        queued("A job has ended", "task-notification"),
        queued("<teammate-message>Hello</teammate-message>", "prompt"),
        queued([{"type": "text", "text": "second"}], "prompt"),
    )
    assert texts(path) == ["first", "second"]


def test_parallel_calls_compaction_and_a_lost_row_take_nothing_back(tmp_path):
    calls = [
        {"type": "tool_use", "id": id, "name": "Bash", "input": {"command": id}} for id in "ab"
    ]
    results = [[{"type": "tool_result", "tool_use_id": id, "content": ""}] for id in "ab"]
    path = write_rows(
        tmp_path / "s.jsonl",
        linked("1", None, "first"),
        linked("2", "1", calls[:1], "assistant"),
        linked("3", "2", calls[1:], "assistant"),
        linked("4", "2", results[0]),
        linked("5", "3", results[1]),
        linked("6", "4", "second"),
        {"type": "system", "subtype": "compact_boundary", "uuid": "7", "parentUuid": None},
        linked("8", "7", "third"),
        linked("9", "lost", "fourth"),
    )
    assert texts(path) == ["first", "a", "b", "second", "third", "fourth"]


def qwen_row(id, parent, text):
    return linked(id, parent, "") | {"message": {"parts": [{"text": text}]}}


def pi_row(id, parent, text):
    message = {"role": "user", "content": text}
    return {"type": "message", "id": id, "parentId": parent, "message": message}


def copilot_row(type, id="", **data):
    return {"type": type, "id": id, "data": data}


UNDOING = {
    "codex": [
        meta("s"),
        *map(asked, ("kept", "undone", "undone too")),
        event("thread_rolled_back", num_turns=2),
        asked("last"),
    ],
    "qwen": [
        qwen_row("1", None, "kept"),
        qwen_row("2", "1", "undone"),
        {"type": "system", "subtype": "rewind", "uuid": "3", "parentUuid": "1"},
        qwen_row("4", "3", "last"),
    ],
    "pi": [
        {"type": "session", "id": "s", "cwd": "/srv/kiln", **at(0)},
        pi_row("1", None, "kept"),
        pi_row("2", None, "a branch that was left again"),
        pi_row("3", "1", "last"),
    ],
    "copilot": [
        copilot_row("session.start", sessionId="s"),
        copilot_row("user.message", "1", content="kept"),
        copilot_row("user.message", "2", content="undone"),
        copilot_row("session.snapshot_rewind", upToEventId="2"),
        copilot_row("user.message", "3", content="last"),
    ],
}


@pytest.mark.parametrize("host", UNDOING)
def test_each_hosts_way_to_take_a_turn_back(tmp_path, host):
    assert texts(write_rows(tmp_path / "s.jsonl", *UNDOING[host])) == ["kept", "last"]


def test_opencodes_undo_and_its_subagents(scratch_home):
    path = install_samples(scratch_home)["opencode"]
    (before,) = files.on_this_machine(Report(), ["opencode"])
    assert turns.read(before, Report()).title == "Duplicate rows in nightly export"
    with closing(sqlite3.connect(path)) as database, database:
        second = "SELECT message_id FROM part WHERE data LIKE '%Go with half-open%'"
        revert = json.dumps({"messageID": database.execute(second).fetchone()[0]})
        database.execute("UPDATE session SET revert = ?", [revert])
    (after,) = files.on_this_machine(Report(), ["opencode"])
    work = work_of(turns.read(after, Report()).turns)
    assert (work.latest, work.files, after.version != before.version) == ("", [], True)

    with closing(sqlite3.connect(path)) as database, database:
        database.executescript("""
            CREATE TEMP TABLE child AS SELECT * FROM session;
            UPDATE child SET parent_id = id, id = 'ses_child', revert = NULL;
            UPDATE session SET revert = NULL;
            INSERT INTO session SELECT * FROM child;
            UPDATE part SET session_id = 'ses_child' WHERE data LIKE '%"tool":"edit"%';
        """)
    (whole,) = files.on_this_machine(Report(), ["opencode"])
    edits = [turn for turn in turns.read(whole, Report()).turns if turn.kind == EDIT]
    assert [(turn.text, turn.by_subagent) for turn in edits] == [("export.py", True)]


@pytest.mark.parametrize(
    "output",
    [
        json.dumps({"output": "error: no glaze", "metadata": {"exit_code": 2}}),
        "Exit code: 2\nWall time: 0.1 seconds\nOutput:\nerror: no glaze",
        "Chunk ID: 1\nProcess exited with code 2\nOutput:\nerror: no glaze",
    ],
)
def test_failures_in_older_codex_rollouts(tmp_path, output):
    def call(id, name, **arguments):
        return item("function_call", call_id=id, name=name, arguments=json.dumps(arguments))

    path = write_rows(
        tmp_path / "rollout.jsonl",
        meta("s"),
        call("1", "shell", command=["bash", "-lc", "make"]),
        item("function_call_output", call_id="1", output=output),
        event("exec_command_end", call_id="1", command=["make"], exit_code=2),
        call("2", "exec_command", cmd="make slow"),
        item("function_call_output", call_id="2", output="Process running with session ID 7"),
        call("3", "write_stdin", session_id=7),
        item("function_call_output", call_id="3", output=output),
    )
    assert read(path).turns == [
        Turn(COMMAND, command, 0, FAILED, "error: no glaze") for command in ("make", "make slow")
    ]


def test_a_codex_fork_starts_with_its_parent_and_a_subagent_joins_it(scratch_home):
    day = scratch_home / ".codex/sessions/2026/12/01"
    parent = scratch_home / ".codex/archived_sessions/rollout-1-a.jsonl"
    write_rows(parent, meta("a"), asked("inherited"), asked("after the fork"))
    base = {"thread_id": "a", "end_ordinal_exclusive": 2}
    fork = write_rows(day / "rollout-2-b.jsonl", meta("b", history_base=base), asked("own"))
    write_rows(
        day / "rollout-3-c.jsonl",
        meta("c", parent_thread_id="b", subagent_history_start_ordinal=2),
        event("agent_message", message="copied"),
        asked("Look into it"),
        event("agent_message", message="found"),
    )
    assert texts(fork) == ["inherited", "own", "found"]
    assert sorted(each.session for each in files.on_this_machine(Report())) == ["a", "b"]
    parent.unlink()
    assert read(fork, report=(report := Report())).turns[0].text == "own"
    assert "forked from is missing" in report.first_reason()


def test_a_subagents_work_is_its_parents(scratch_home):
    folder = scratch_home / ".claude/projects/-srv-kiln"
    path = write_rows(
        folder / "s-1.jsonl",
        claude_row("Mend the relay of the kiln", **at(0)),
        claude_row("Mended", "assistant", **at(9)),
    )
    before = files.on_this_machine(Report())[0].version
    rows = [
        claude_row("Edit the relay, as the person asks"),
        *claude_tool("Edit", "ok", file_path="/srv/kiln/relay.py"),
        claude_row("Done my part", "assistant"),
    ]
    rows = [row | at(3) | {"isSidechain": True} for row in rows]
    write_rows(folder / "s-1/subagents/agent-1.jsonl", *rows)
    (found,) = files.on_this_machine(Report())
    assert (found.session, found.version != before) == ("s-1", True)
    assert files.of_hook("claude", "s-1", str(path)).version == found.version
    assert texts(path) == ["Mend the relay of the kiln", "relay.py", "Done my part", "Mended"]
    work = work_of(read(path).turns)
    assert (work.latest, work.files, work.answer) == ("", ["relay.py"], "Mended")


def test_every_host_is_found_where_it_keeps_its_transcripts(scratch_home):
    database = install_samples(scratch_home)["opencode"]
    shutil.copy(database, write(scratch_home / ".local/share/kilo/kilo.db", ""))
    for name, place in {
        "copilot.jsonl": ".copilot/session-state/1/events.jsonl",
        "qwen.jsonl": ".qwen/projects/-srv-kiln/chats/1.jsonl",
        "pi.jsonl": ".pi/agent/sessions/--srv-kiln--/1.jsonl",
        "cline.messages.json": ".cline/data/sessions/1/1.messages.json",
    }.items():
        shutil.copy(SAMPLES / "more" / name, write(scratch_home / place, ""))
    found = files.on_this_machine(report := Report())
    assert sorted(each.host for each in found) == sorted(files.HOSTS) == sorted(resuming.HOSTS)
    readings = {each.host: turns.read(each, report) for each in found}
    assert report.skipped == []
    assert all(0 < each.started_at <= each.ended_at for each in readings.values())
    assert (readings["codex"].branch, readings["codex"].commit[:7]) == ("main", "f87a5b2")
    for each in found:
        assert resuming.resume_command(each.host, each.session)[-1].endswith(each.session)


def test_no_id_or_prompt_becomes_an_option():
    assert resuming.resume_command("claude", "--dangerous") is None
    assert resuming.resume_command("zed", "1") is None
    assert resuming.start_command("codex", "logout") == ["codex", " logout"]
    assert resuming.start_command("opencode", "Go on") == ["opencode", "--prompt", "Go on"]


def test_a_title_is_never_another_conversations(tmp_path):
    def summary(text, leaf):
        return {"type": "summary", "summary": text, "leafUuid": leaf}

    path = write_rows(tmp_path / "s.jsonl", summary("Other", "x"), linked("1", None, "Fire it"))
    assert read(path).title == "Fire it"
    append(path, summary("Own", "1"))
    assert read(path).title == "Own"
    append(path, {"type": "custom-title", "customTitle": f"Chosen {TOKEN}"})
    assert read(path).title == "Chosen [REDACTED]"


@pytest.mark.parametrize(
    ("output", "outcome"),
    [
        ("E   KeyError: 'cone'\n1 failed in 0.1s", FAILED),
        ("built\nKeyError: 'cone'", FAILED),
        ("KeyError: 'cone'\nignored\nbuilt", UNKNOWN),
        ("built", PASSED),
    ],
)
def test_how_a_command_ended_whose_exit_code_a_pipe_hides(tmp_path, output, outcome):
    path = write_rows(tmp_path / "s.jsonl", *claude_tool("Bash", output, command="make | tail"))
    assert read(path).turns[0].outcome == outcome


@pytest.mark.parametrize("host", ["claude", "codex", "gemini"])
def test_a_transcript_that_grows_by_any_bytes_only_adds_turns(scratch_home, host):
    path = install_samples(scratch_home)[host]
    whole, content = read(path).turns, path.read_bytes()
    held, bookmark = [], None
    for size in [*range(len(content) // 8, len(content), 997), len(content)]:
        path.write_bytes(content[:size])
        reading = read(path, bookmark)
        assert reading.replaces == (bookmark is None)
        held += reading.turns
        bookmark = msgspec.json.decode(msgspec.json.encode(reading.bookmark), type=turns.Bookmark)
    assert held == whole == msgspec.json.decode(msgspec.json.encode(whole), type=list[Turn])


def test_a_rewind_or_a_rewritten_file_replaces_the_turns(tmp_path):
    path = write_rows(tmp_path / "s.jsonl", linked("1", None, "kept"), linked("2", "1", "undone"))
    bookmark = read(path).bookmark
    append(path, linked("3", "1", "last"))
    reading = read(path, bookmark)
    assert (reading.replaces, [turn.text for turn in reading.turns]) == (True, ["kept", "last"])
    path.write_text(path.read_text().replace("kept", "held"))
    assert read(path, reading.bookmark).replaces


def test_a_place_counts_even_if_its_turn_was_taken_back(tmp_path):
    (other := tmp_path / "other").mkdir()
    rows = [linked("1", None, f"Look at {other}"), linked("2", None, "No, start over")]
    reading = read(write_rows(tmp_path / "s.jsonl", *rows))
    assert [turn.text for turn in reading.turns] == ["No, start over"]
    assert "other" in [place.project for place in reading.trail.places(Home()).found]


def test_what_cannot_be_read_is_named_and_the_rest_is_given(tmp_path):
    rows = [claude_row("first"), claude_row({"new": "form"}), claude_row("half \ud83d an emoji")]
    lines = [*map(json.dumps, rows), "garbage", json.dumps(claude_row("x" * 2**24))]
    lines += [
        json.dumps({"type": "new-kind", "message": {"role": 1}}),
        json.dumps(claude_row("last")),
    ]
    path = write(tmp_path / "s.jsonl", "\n".join([*lines, '{"type": "us']))
    found = read(path, report=(report := Report())).turns
    assert [turn.text for turn in found] == ["first", "half \ufffd an emoji", "last"]
    assert [each["line"] for each in report.skipped] == [2, 4, 5, 8]

    write_rows(path, claude_row("first"), linked("2", "1", "second") | {"type": "person"})
    read(path, report=(report := Report()))
    assert "of a type that ygg does not know" in report.first_reason()

    newer = write_rows(tmp_path / "rollout.jsonl", meta("s"), event("spoken", words="Hello"))
    read(newer, report=(report := Report()))
    assert "no turn that ygg can read" in report.first_reason()


def test_a_compressed_file_that_is_cut_gives_its_start(tmp_path):
    rows = "".join(json.dumps(claude_row(f"Prompt {number}")) + "\n" for number in range(2000))
    packed = gzip.compress(rows.encode())
    (path := tmp_path / "s.jsonl.gz").write_bytes(packed[: len(packed) // 2])
    assert len(read(path, report=(report := Report())).turns) > 500
    assert report.unreadable


def test_turns_are_bounded_and_memory_stays_far_below_the_files_size(tmp_path):
    path = write_rows(tmp_path / "s.jsonl", claude_row(f"{'a ' * 995}{TOKEN} {'b ' * 50_000}end"))
    for _ in range(100):
        output = "Exit code 1\n" + "a line of output\n" * 6000
        append(path, *claude_tool("Bash", output, is_error=True, command="make"))
        append(path, *claude_tool("Write", "ok", file_path="a.py", content=output))
    read(path)  # Loads the patterns.
    tracemalloc.start()
    try:
        first = read(path).turns[0]
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 8
    finally:
        tracemalloc.stop()
    assert (first.kind, first.text[-3:], "ghp_" in first.text) == (PROMPT, "end", False)
    assert len(first.text) < 4010


def waiting(local, path):
    job = ImportJob(family="notes", source="seed", project="")
    work = TranscriptWork(local.context, files.of_hook("", "", str(path)), job, force=False)
    return work, [] if work.is_finished else list(work.chunks(Report()))


def test_a_position_of_release_0_2_skips_nothing(local, tmp_path):
    path = write_rows(tmp_path / "s.jsonl", claude_row("first"))
    work, _ = waiting(local, path)
    old = {"finished": work.transcript.stamp, "end": 40_000_001, "failed": []}
    local.context.save_facts("distilled", {work.name: old})
    assert waiting(local, path)[1] == []
    append(path, claude_row("second"))
    assert "second" in waiting(local, path)[1][0].text


def test_a_turn_in_the_place_of_one_that_the_host_removed_is_distilled(local, tmp_path):
    first = claude_row("first", **at(0))
    path = write_rows(tmp_path / "s.jsonl", first, claude_row("removed", **at(1)))
    work, (chunk,) = waiting(local, path)
    work.place.record(chunk, failed=False)
    work.finish()
    write_rows(path, first, claude_row("new", **at(2)))
    assert [chunk.text for chunk in waiting(local, path)[1]] == ["User: new"]
