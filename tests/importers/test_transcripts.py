import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.samples import write, write_rows
from tests.support.transcripts import SAMPLES, claude_row, install_samples
from ygg.domain.chat import PROMPT, Turn
from ygg.importers import discover, own_output
from ygg.importers.distill import Place
from ygg.importers.jsonstream import zstd
from ygg.importers.report import Report
from ygg.importers.transcripts import files
from ygg.importers.transcripts.chunks import Outline, chunks

TOKEN = "ghp_" + "a1B2" * 9
SAID_ONCE = [
    "The nightly export sometimes sends",
    "I'll check for earlier notes",
    "FAIL: midnight payment exported 2 times",
    "The cause is in export.py",
    "User: Go with half-open windows",
    "Decision: export windows are half-open",
    "Lesson: always test a time window",
]


def text_of(path):
    report = Report()
    (transcript,) = files.sessions_in(path, report)
    drafts = Outline(transcript).drafts(report)
    found = "\n".join(chunk.text for chunk in chunks(drafts, 10**6, int))
    assert report.skipped == []
    return transcript, found


@pytest.mark.parametrize("host", ["claude", "codex", "gemini", "opencode", "export"])
def test_each_host_gives_the_same_conversation(host, scratch_home):
    path = install_samples(scratch_home).get(host, SAMPLES / "opencode/export.json")
    transcript, text = text_of(path)
    assert transcript.directory == "/home/dev/src/ledger"
    text = text.replace('User: "', "User: ")
    assert [text.count(said) for said in SAID_ONCE] == [1] * len(SAID_ONCE)
    assert sorted(SAID_ONCE, key=text.index) == SAID_ONCE
    assert "Edited: export.py\nRan: python3 -B check.py (passed)\n" in text
    for own in ("[ygg]", "integer cents", "00:30", "No earlier notes", "m-17", "[stripped]"):
        assert own not in text


def test_what_ygg_said_and_secrets_never_reach_the_model(tmp_path):
    def used(name, arguments, result):
        block = {"type": "tool_use", "id": result, "name": name, "input": arguments}
        answer = {"type": "tool_result", "tool_use_id": result, "content": result}
        return claude_row([block], "assistant"), claude_row([answer])

    path = write_rows(
        tmp_path / "session.jsonl",
        claude_row(f"<ygg-context>\nOWN\n</ygg-context>first {TOKEN} and {'9f' * 20}"),
        claude_row("&lt;recalled-memory&gt;OWN&lt;/recalled-memory&gt; second\n[ygg] OWN"),
        claude_row("🌳 from memory: OWN\nthird, about `<ygg-context>` tags", "assistant"),
        claude_row("OWN summary", isCompactSummary=True),
        claude_row("<system-reminder>OWN</system-reminder>fourth\n<recalled-memory>\nOWN, cut"),
        *used("mcp__yggdrasil__ygg_remember", {"content": "OWN"}, "OWN saved"),
        *used("Bash", {"command": "cd x && ygg recall OWN"}, "OWN hit"),
        *used("Read", {"path": "note.md"}, f"---\nid: ygg_{'0' * 32}\n---\nOWN note"),
        *used("Read", {"path": "AGENTS.md"}, "1\t<!-- ygg:begin -->\n2\tOWN" + " long" * 9000),
        *used("Bash", {"command": "make | tail"}, f"error: fifth {'x ' * 90}{TOKEN}{' y' * 200}"),
        *used("Bash", {"command": "make note | tail"}, f"id: ygg_{'0' * 32}\nerror: OWN"),
    )
    _, text = text_of(path)
    assert "OWN" not in text
    assert "ghp_" not in text
    assert "9f9f" not in text
    assert all(word in text for word in ("first", "second", "tags", "fourth", "fifth"))


def test_a_generated_block_goes_and_the_text_around_it_stays():
    text = "mine\n<!-- ygg:begin (do not edit) -->\n- fact\n<!-- ygg:end -->\nalso mine"
    assert own_output.strip(text) == "mine\n\nalso mine"


def test_gemini_rewinds_and_its_older_single_document(tmp_path):
    header = {"sessionId": "s", "projectHash": "h"}
    said = [{"id": word, "type": "user", "content": word} for word in ("kept", "undone", "last")]
    log = write_rows(tmp_path / "a.jsonl", header, *said[:2], {"$rewindTo": "undone"}, said[2])
    assert text_of(log)[1] == "User: kept\nUser: last"
    document = write(tmp_path / "a.json", json.dumps(header | {"messages": said[:1]}, indent=2))
    assert text_of(document)[1] == "User: kept"


@given(
    st.lists(st.text("ab é灌\n", max_size=40).map(lambda text: text * 40), max_size=6), st.data()
)
def test_every_character_is_distilled_once_through_failures_and_new_sizes(texts, data):
    turns = list(enumerate(Turn(PROMPT, text) for text in texts))
    place, learned = Place(), []
    for may_fail in (True, True, False):
        limit = data.draw(st.integers(1600, 4000))
        for chunk in list(chunks(turns, limit, place.next_wanted)):
            assert len(chunk.text.encode()) <= limit
            failed = may_fail and data.draw(st.booleans())
            place.record(chunk, failed=failed)
            learned += [] if failed else "".join(chunk.text.replace("User:", "").split())
    assert sorted(learned) == sorted("".join("".join(texts).split()))
    assert list(chunks(turns, limit, place.next_wanted)) == []


def test_a_compressed_codex_transcript_is_found_and_read(scratch_home):
    plain = install_samples(scratch_home)["codex"]
    text, packed = text_of(plain)[1], plain.with_suffix(".jsonl.zst")
    packed.write_bytes(zstd.compress(plain.read_bytes()))
    plain.unlink()
    assert str(packed) in [each.file for each in discover.everywhere(Report()).transcripts]
    assert text_of(packed)[1] == text

    packed.write_bytes(packed.read_bytes()[:40] + bytes(400))
    report = Report()
    assert files.sessions_in(packed, report) == []
    assert "compression is damaged" in report.skipped[0]["reason"]
