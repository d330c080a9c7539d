"""Text that is not UTF-8 is read rightly, or named. It is never imported as nonsense."""

import gzip
import json

import pytest

from ygg.importers.report import Report
from ygg.importers.transcripts import files

RUSSIAN = "Привет, это заметка о сборке проекта."
STRAY = f"{RUSSIAN}\n".encode() + b"caf\xe9\n"


def texts(ygg):
    return sorted(each["content"] for each in ygg.json("list"))


def test_a_note_in_a_code_page_is_read_and_one_with_a_stray_byte_is_named(ygg, tmp_path):
    (notes := tmp_path / "notes").mkdir()
    (notes / "Build.md").write_bytes(RUSSIAN.encode("cp1251"))
    (notes / "Stray.md").write_bytes(STRAY)
    assert "Stray.md: line 2 of it is not valid UTF-8" in ygg("import", notes, code=1).err
    assert texts(ygg) == [f"Build\n\n{RUSSIAN}"]


def test_a_line_of_json_in_a_code_page_is_named(ygg, tmp_path):
    line = json.dumps({"content": RUSSIAN}, ensure_ascii=False) + "\n"
    (path := tmp_path / "a.jsonl").write_bytes(line.encode("cp1251") + line.encode())
    assert "a.jsonl:1: it is not valid UTF-8" in ygg("import", path, code=1).err
    assert texts(ygg) == [RUSSIAN]


def test_a_line_of_a_backup_with_a_stray_byte_is_named(ygg, tmp_path, new_home, monkeypatch):
    ygg.remember(RUSSIAN), ygg.remember("Fire at dawn")
    ygg("export", "--out", path := tmp_path / "backup.jsonl")
    path.write_bytes(path.read_bytes().replace("сборке".encode(), b"\xff"))
    monkeypatch.setenv("YGG_HOME", str(new_home("other")))
    assert "it is not valid UTF-8" in ygg("import", path, code=1).err
    assert texts(ygg) == ["Fire at dawn"]


def mem0_block(number, text):
    return b"---\nid: %d\ncreated_at: 2026-01-02\ncategories: []\n---\n%s\n" % (number, text)


def test_a_block_of_mem0_with_a_stray_byte_is_named(ygg, tmp_path):
    (path := tmp_path / "a.md").write_bytes(mem0_block(1, RUSSIAN.encode()) + mem0_block(2, STRAY))
    assert "a.md:7: it is not valid UTF-8" in ygg("import", path, code=1).err
    assert texts(ygg) == [RUSSIAN]
    path.write_bytes(gzip.compress(path.read_bytes())[:-9])
    assert "cut short" in ygg("import", path, code=1).err


@pytest.mark.parametrize(
    ("content", "named"), [(f"{RUSSIAN}\n".encode("cp1251"), []), (STRAY, [2])]
)
def test_a_pasted_chat(tmp_path, content, named):
    (path := tmp_path / "chat.txt").write_bytes(content)
    report = Report()
    assert [each.text for each in files.plain(path).events(report)] == [f"{RUSSIAN}\n"]
    assert [each["line"] for each in report.skipped] == named


def test_a_backup_is_recognised_below_a_stray_line(ygg, tmp_path, new_home, monkeypatch):
    ygg.remember("Fire at dawn")
    (path := tmp_path / "backup.jsonl").write_text("```json\n" + ygg("export").out)
    monkeypatch.setenv("YGG_HOME", str(new_home("other")))
    assert "backup.jsonl:1: not a change" in ygg("import", path, code=1).err
    assert texts(ygg) == ["Fire at dawn"]


def test_a_note_with_a_nul_is_refused_for_that(ygg, tmp_path):
    (path := tmp_path / "Kiln.md").write_text("Fire at\0dawn")
    assert "it holds a NUL character" in ygg("import", path, code=1).err
