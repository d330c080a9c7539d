import re
import sys

import pytest

from tests.support import platforms

TOKEN = "ghp_" + "q7Zk2LmX9vRt4BnW8cYp3HsD6fGj1KaE5uTz"


def test_piped_hits_take_three_lines(ygg):
    saved = ygg(
        "remember", "--content", "kiln  door\n" + "x" * 200, "--tag", "a", "--confidence", 0.9
    ).json
    assert (saved["event"], saved["project"], saved["source"]) == ("ADD", "shop", "ygg-cli")
    assert ygg("pin", "--id", saved["id"]).out == f"pinned {saved['id']}\n"
    assert re.fullmatch(
        rf"{saved['id']}  score=\d+\.\d{{4}} 📌  project=shop  type=memory\n"
        r"  src=ygg-cli  conf=0\.90  tags=a  \d{4}-\d\d-\d\d\n  kiln door x{150}…\n",
        ygg("search", "--query", "kiln").out,
    )
    assert ygg("recall", "zebra").out.startswith("(no matches")


def test_search_assumes_the_current_project_and_list_does_not(ygg):
    ygg.remember("kiln here")
    ygg.remember("kiln there", "--project", "shed")
    ygg.remember("kiln everywhere", "--scope", "global")
    assert [hit["content"] for hit in ygg.json("search", "kiln")] == ["kiln here"]
    assert [hit["project"] for hit in ygg.json("search", "kiln", "--scope", "global")] == ["global"]
    assert len(ygg.json("recall", "kiln")) == len(ygg.json("list")) == 3
    assert ygg.json("stats")["by_project"] == {"global": 1, "shed": 1, "shop": 1}
    assert "ygg project merge Shed_ shed" in ygg("search", "kiln", "--project", "Shed_").err


def test_dashes_are_text_but_mistyped_options_are_not(ygg):
    ygg.remember("--no-cache is needed after a font change")
    assert ygg.json("recall", "--no-cache")
    assert "--limt" in ygg("recall", "font", "--limt", "3", code=2).err
    ygg("remember", "text", "--typo", "lesson", code=2)
    assert len(ygg.json("list")) == 1


@pytest.mark.parametrize(
    "arguments",
    [
        ["frobnicate"],
        ["remember"],
        ["show"],
        ["show", "beef"],
        ["reset"],
        ["remember", "--file", "absent"],
        ["config", "get", "x"],
        ["config", "set", "port", "many"],
        ["recall", "a", "--limit", "0"],
        ["serve", "--reset"],
    ],
)
def test_bad_usage_exits_2_with_a_message(ygg, arguments):
    result = ygg(*arguments, code=2)
    assert (result.out, result.err[:2]) == ("", "✗ ")


def test_a_secret_needs_the_flag_and_is_not_echoed(ygg):
    assert TOKEN not in ygg("remember", f"use {TOKEN}", code=2).err
    assert ygg.remember(f"use {TOKEN}", "--allow-secret")


def test_control_characters_never_print_raw(ygg):
    key = ygg.remember(
        "kiln \x1b]0;title\x07 \x9b31m \u202e", "--tag", "\x1b[2J", "--project", "\x1bp"
    )
    for verb in (
        ["recall", "kiln"],
        ["list"],
        ["show", key],
        ["history", key],
        ["stats"],
        ["list", "--json"],
    ):
        assert not re.search("[\x1b\x07\x9b\u202e]", ygg(*verb).out)
    assert "\x9b" in ygg.json("show", key)["content"]


def test_files_are_read_as_saved(ygg, tmp_path):
    (tmp_path / "note").write_bytes("größe\r\nzwei\r\n".encode("utf-16"))
    (tmp_path / "facts").write_text('{"port": 80, "host": "kiln"}', "utf-8-sig")
    assert ygg("remember", "--file", tmp_path / "note").json["content"] == "größe\nzwei"
    assert (
        ygg("remember", "--json-file", tmp_path / "facts").json["content"] == "port: 80\nhost: kiln"
    )


def test_the_life_of_a_memory(ygg):
    old, new = ygg.remember("fire at cone 6"), ygg.remember("glaze first")
    edited = ygg("edit", old[:12], "fire at cone 7", "--tag", "kiln")
    assert "`ygg history ID` still has the earlier text" in edited.err
    ygg("revert", old, ygg.json("history", old)[0]["change"])
    assert ygg("relate", new, "contradicts", old).out == f"linked: {new}  CONTRADICTS  {old}\n"
    assert "<- CONTRADICTS" in ygg("relations", old).out
    ygg("supersede", "--id", old, "--by", new)
    assert [len(ygg.json("list", *more)) for more in ([], ["--archived"])] == [1, 2]
    assert ygg("unarchive", old).out.startswith("restored")
    assert "fire at cone 6" in ygg("show", old).out
    assert ygg("delete", old).out == f"deleted {old}\n"
    assert ygg.json("health")["memory_count"] == ygg.json("reindex")["total"] == 1


def test_show_says_conflict(ygg):
    saved = ygg("remember", "start").json
    ygg("edit", saved["id"], "--content", "one")
    ygg("edit", saved["id"], "--content", "two", "--base", saved["change"])
    assert re.search(r"conflict.*: one\n.*: two\n", ygg("show", saved["id"]).out, re.S)


def set_editor(monkeypatch, tmp_path, text):
    script = tmp_path / "editor.py"
    script.write_text(f"import sys; open(sys.argv[1], 'w').write({text!r})")
    monkeypatch.setenv("EDITOR", f'"{sys.executable}" "{script}"')


def test_the_editor(ygg, monkeypatch, tmp_path):
    key = ygg.remember("before")
    assert "no terminal" in ygg("edit", key, code=2).err
    set_editor(monkeypatch, tmp_path, "after\n")
    assert ygg.json("edit", key)["content"] == "after"
    set_editor(monkeypatch, tmp_path, f"an hour of work, and {TOKEN}")
    draft = ygg.home / "drafts" / f"{key}.md"
    assert str(draft) in ygg("edit", key, code=2).err
    assert draft.read_text().startswith("an hour")
    ygg("delete", key)
    assert not draft.exists()


def test_reset_counts_first(ygg):
    ygg.remember("a", "--type", "fix")
    ygg.remember("b", "--type", "fix", "--namespace", "work")
    ygg.remember("c")
    assert "1 memory" in ygg("reset", "--type", "fix", code=2).err
    ygg("reset", "--project", "", "--yes", code=2)
    assert ygg.json("reset", "--type", "fix", "--yes")["deleted"] == 1
    assert ygg.json("health")["memory_count"] == 2


def test_config(ygg, monkeypatch):
    (ygg.home / "config.json").write_text(
        '{"from_the_future": 1, "namespace": "work"}', "utf-8-sig"
    )
    ygg("config", "set", "embed_api_key", "sesame")
    ygg("config", "set", "user_id", "me")
    assert "sesame" not in ygg("config").out + (ygg.home / "config.json").read_text()
    assert "from_the_future" in (ygg.home / "config.json").read_text()
    assert platforms.is_private(ygg.home / "embed_api_key")
    assert ygg("config", "get", "embed_api_key").out == "sesame\n"
    monkeypatch.setenv("YGG_NAMESPACE", "play")
    ygg("config", "unset", "user_id")
    saved = ygg("remember", "x").json
    assert (saved["user_id"], saved["namespace"]) == ("local", "play")
    (ygg.home / "config.json").write_text("{broken")
    assert "not valid JSON" in ygg("config", "set", "user_id", "me", code=2).err
    assert (ygg.home / "config.json").read_text() == "{broken"


def test_completion(new_machine):
    machine = new_machine("laptop", start=False)
    assert "_YGG_COMPLETE" in machine.run("completion", "zsh").out
    for words, expected in (
        ("ygg rem", "plain,remember\n"),
        ("ygg list --type les", "plain,lesson\n"),
    ):
        env = {
            "_YGG_COMPLETE": "bash_complete",
            "COMP_WORDS": words,
            "COMP_CWORD": str(words.count(" ")),
        }
        assert machine.run(env=env).out == expected
