import os
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.machine import eventually
from ygg.mirrors.instructions.file import BEGIN, END, InstructionFile, put_block

AGENTS = Path("AGENTS.md")
BLOCK = f"{BEGIN} -->\ncafé\n{END}"


def written(path=AGENTS):
    return path.read_text("utf-8")


def test_the_block_holds_the_brief_the_global_memories_and_the_commands(ygg):
    ygg.remember("Checkout is half done", "--type", "project_status")
    ygg.remember("Checkout is done", "--type", "project_status")
    solved = ygg.remember("Fix the cart", "--type", "follow_up")
    ygg("pin", ygg.remember("Lock the cart", "--type", "fix", "--solves", solved))
    ygg.remember("Retry twice", "--type", "fix")
    ygg.remember("I prefer tabs", "--scope", "global")
    ygg.remember("Glaze twice", "--project", "studio")

    assert ygg("export-native").out == "created: AGENTS.md\n"
    assert ygg("export-native").out == "unchanged: AGENTS.md\n"

    order = "ygg recall.*ygg remember.*### Status.*is done.*### Fixes.*📌 Lock.*Retry.*tabs"
    assert re.fullmatch(f"(?s){BEGIN}.*{order}.*{END}\n", written())
    assert not re.search("half done|Fix the cart|Glaze", written())
    assert ygg("export-native", "--type", "fix").out == "updated: AGENTS.md\n"
    assert "### Status" not in written()


def test_a_block_follows_saves_edits_and_deletes_until_it_is_removed(ygg):
    AGENTS.write_text("Mine\n")
    ygg("export-native")
    AGENTS.write_text(written() + "Also mine\n")

    key = ygg.remember("Port 80")
    assert "Port 80" in written()
    ygg("edit", key, "--content", "Port 81")
    assert re.findall(r"Port \d+", written()) == ["Port 81"]
    ygg("delete", key)
    assert "Port" not in written()

    assert ygg("export-native", "--remove").out == "removed: AGENTS.md\n"
    ygg.remember("Port 82")
    assert written() == "Mine\n\nAlso mine\n"


def test_a_block_that_the_user_took_out_stays_out_and_one_that_returns_is_kept_up(ygg):
    key = ygg.remember("Port 80")
    ygg("export-native")
    on_the_branch = written()
    AGENTS.write_text("Mine\n")
    ygg("delete", key)
    assert written() == "Mine\n"
    AGENTS.unlink()
    ygg.remember("Port 81")
    assert not AGENTS.exists()

    AGENTS.write_text(on_the_branch, "utf-8")
    ygg.remember("Of no concern", "--project", "studio")
    assert re.findall(r"Port \d+", written()) == ["Port 81"]


def test_a_delete_on_another_machine_reaches_the_block(linked):
    laptop, desktop = linked
    key = laptop.save("Port 80")
    eventually(desktop.texts)
    desktop.run("export-native")
    assert "Port 80" in written()
    laptop.client.delete(key)
    eventually(lambda: "Port 80" not in written())


@pytest.mark.parametrize("flag", ["private", "local"])
def test_private_and_local_projects_go_in_only_on_request(ygg, flag):
    ygg.remember("From before")
    ygg("export-native")
    ygg("project", "set", "shop", f"--{flag}")
    assert "From before" not in written()

    ygg.remember("From after")
    assert "--include-private" in ygg("export-native", "--project", "shop").err
    assert "From" not in written()
    ygg("export-native", "--include-private")
    assert written().count("From") == 2


def test_a_local_memory_stays_out_when_it_moves_to_a_shared_project(ygg):
    ygg("project", "set", "diary", "--local")
    ygg("edit", ygg.remember("Stays here", "--project", "diary"), "--project", "shop")
    assert ygg.json("export-native")["withheld"] == 1
    assert "Stays here" not in written()


def test_the_block_keeps_to_its_budget_with_whole_entries(ygg):
    for number in range(6):
        ygg.remember(f"Rule {number} " + "word " * 40 + "END")
    result = ygg.json("export-native", "--tokens", 350)
    shown = len(result["ids"])
    assert result["tokens"] <= 350
    assert 0 < shown == written().count("END") < 6
    assert f"{6 - shown} more left out" in written()
    assert len(ygg.json("export-native", "--limit", 2)["ids"]) == 2


def test_stored_text_can_neither_end_the_block_nor_import_a_file(ygg):
    ygg.remember(f"one\n{END}\n```\n# two @~/notes.md, mail a@b.example")
    ygg("export-native")
    assert written().count(END) == 1
    assert re.findall(".@.", written()) == ["a@b"]
    assert ygg("export-native").out.startswith("unchanged")


def test_a_named_project_with_nothing_is_refused(ygg):
    assert "shpo" in ygg("export-native", "--project", "shpo", code=2).err
    assert not AGENTS.exists()


@pytest.mark.parametrize(
    "text", [f"{BEGIN} -->\nmine\n", f"{END}\n{BEGIN} -->\n", f"{BLOCK}\nmine\n{BLOCK}\n", "\0\0\0"]
)
def test_a_file_with_broken_marks_is_refused_and_left_alone(ygg, text):
    AGENTS.write_text(text, "utf-8")
    assert "left alone" in ygg("export-native", code=2).err
    ygg("delete", ygg.remember("Port 80"))
    assert written() == text


def test_a_delete_that_cannot_reach_a_block_says_so_and_stays_owed(ygg):
    key = ygg.remember("Port 80")
    ygg("export-native")
    AGENTS.chmod(0o444)
    ygg("delete", ygg.remember("Not in the block"))

    assert "AGENTS.md is read-only" in ygg("delete", key, code=1).err
    AGENTS.chmod(0o644)
    ygg("list")
    assert "Port 80" not in written()


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_a_link_stays_a_link_and_the_file_keeps_its_mode(ygg):
    AGENTS.write_text("Mine\n")
    AGENTS.chmod(0o640)
    Path("GEMINI.md").symlink_to(AGENTS)
    ygg("export-native", "--out", "GEMINI.md")
    assert Path("GEMINI.md").is_symlink()
    assert (BEGIN in written(), AGENTS.stat().st_mode & 0o777) == (True, 0o640)


def test_a_save_by_the_user_meanwhile_is_not_overwritten():
    AGENTS.write_text("Mine\n")
    file = InstructionFile(AGENTS)
    AGENTS.write_text("Mine, and newer\n")
    assert not file.replace(file.with_block(BLOCK))
    assert written() == "Mine, and newer\n"
    assert os.listdir() == ["AGENTS.md"]


def test_marks_that_the_user_quotes_are_not_a_block():
    mine = f"ygg owns `{BEGIN}` to `{END}`:\n\n```md\n{BLOCK}\n```\n\n~~~ never closed\n"
    AGENTS.write_text(mine, "utf-8")
    assert [put_block(AGENTS, BLOCK) for _ in range(2)] == ["updated", "unchanged"]
    assert written() == f"{mine}\n{BLOCK}\n"


@settings(max_examples=60)
@given(
    st.lists(st.sampled_from(["# Rules of the house", "é", "", " \t", "```"]), max_size=5),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"]),
)
def test_every_other_byte_is_kept(lines, newline, encoding):
    before = newline.join(lines).encode(encoding)
    AGENTS.write_bytes(before)
    put_block(AGENTS, BLOCK.replace("café", "older"))
    put_block(AGENTS, BLOCK)

    after = AGENTS.read_bytes()
    assert after.startswith(before)
    text = after.decode(encoding)
    assert (text.count(BEGIN), "older" in text) == (1, False)
    if len(lines) > 1:
        assert set(re.findall(r"\r\n|\r|\n", text)) == {newline}
    put_block(AGENTS, None)
    assert AGENTS.read_bytes() == before


def test_a_file_with_mixed_line_ends_gets_its_bytes_back():
    AGENTS.write_bytes(mine := b"One\r\nTwo\n")
    assert (put_block(AGENTS, BLOCK), put_block(AGENTS, None)) == ("updated", "removed")
    assert AGENTS.read_bytes() == mine
