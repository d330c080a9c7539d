import io
import sys

import pytest

from ygg.cli import output


@pytest.fixture
def conflict(ygg):
    key = ygg.remember("Fire at dawn")
    base = ygg.json("show", key)["change"]
    for text in ("Fire at noon \x1b[2J[bold]", "Fire at dusk"):
        ygg("edit", key, "--content", text, "--base", base)
    return key


@pytest.fixture
def typing(monkeypatch):
    def answer(*lines):
        monkeypatch.setattr(output, "can_ask", lambda: True)
        monkeypatch.setattr(output, "is_terminal", lambda *_: True)
        monkeypatch.setattr(sys, "stdin", io.StringIO("\n".join(lines) + "\n"))

    return answer


def texts(ygg):
    return sorted(record["content"] for record in ygg.json("list"))


def test_apply_needs_yes_and_can_be_undone(ygg):
    assert "Nothing to review" in ygg("review").out
    first, _ = ygg.remember("Glaze twice"), ygg.remember("Glaze twice.")
    assert f"keep {first}  Glaze twice" in ygg("review").out
    assert "near duplicate pairs: 1" in ygg("quality").out
    assert "Add --yes" in ygg("review", "--apply", code=2).err
    assert "archived 1 copy" in ygg("review", "--apply", "--yes").out
    assert texts(ygg) == ["Glaze twice"]
    ygg("review", "--undo")
    assert len(texts(ygg)) == 2
    ygg("review", "--undo", code=2), ygg("review", "--yes", code=2)


def test_a_script_resolves_and_dismisses(ygg, conflict):
    _, denial = ygg.remember("Use port 80"), ygg.remember("Do not use port 80")
    edited, opposed = ygg.json("review")["issues"]
    assert "\x1b" not in ygg("review").out
    assert "--keep" in ygg("review", "--resolve", opposed["id"], code=2).err
    assert "not one of" in ygg("review", "--resolve", opposed["id"], "--keep", conflict, code=2).err
    ygg("review", "--dismiss", opposed["id"][:8]), ygg("review", "--undo")
    ygg("review", "--resolve", opposed["id"], "--keep", denial)
    ygg("review", "--resolve", edited["id"], "--keep", edited["versions"][1]["change"][:8])
    assert texts(ygg) == ["Do not use port 80", "Fire at dusk"]
    assert ygg.json("review")["total"] == 0


def test_a_person_is_walked_through_the_queue(ygg, conflict, typing):
    ygg.remember("Use port 80"), ygg.remember("Do not use port 80")
    ygg.remember("OUTDATED: the wheel runs on batteries")
    typing("1", "x", "1", "u", "2", "")
    shown = ygg("review").out
    assert any("Fire at noon" in line and "Fire at dusk" in line for line in shown.splitlines())
    assert "\x1b[2J" not in shown
    assert "[bold]" in shown
    assert [text[:12] for text in texts(ygg)] == ["Do not use p", "Fire at noon", "OUTDATED: th"]


@pytest.mark.needs("posix")
def test_a_conflict_is_rewritten_in_the_editor(ygg, conflict, typing, monkeypatch):
    monkeypatch.setenv("EDITOR", "sed -i '/noon/d;/^$/d;s/dusk/ten/'")
    typing("e")
    ygg("review")
    assert texts(ygg) == ["Fire at ten"]
    assert not ygg.json("show", conflict)["conflict"]
