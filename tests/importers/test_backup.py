import pytest

from tests.support.stores import Local


@pytest.fixture
def backup(ygg, tmp_path):
    problem = ygg.remember("the kiln door sticks\u2028badly", "--tag", "kiln")
    fix = ygg.remember("oil the hinge", "--solves", problem)
    ygg("edit", fix, "--content", "oil the hinge monthly")
    ygg("delete", ygg.remember("gone"))
    ygg("project", "set", "diary", "--local")
    ygg.remember("dear diary", "--project", "diary")
    path = tmp_path / "backup.jsonl"
    ygg("export", "--out", path)
    return path, problem, fix


def everything(ygg):
    return [
        (ygg.json("show", each["id"]), ygg.json("history", each["id"])) for each in ygg.json("list")
    ]


def root_of(home):
    local = Local(home)
    try:
        return local.root()
    finally:
        local.engine.close()


@pytest.mark.parametrize(
    ("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_a_backup_restores_whole(ygg, backup, new_home, monkeypatch, encoding, end):
    path, before, other = backup[0], everything(ygg), new_home("other")
    path.write_bytes(path.read_bytes().decode().replace("\n", end).encode(encoding))
    monkeypatch.setenv("YGG_HOME", str(other))
    assert ygg.json("import", path, "--dry-run")["added"] == 3
    assert ygg.json("list") == []
    assert ygg.json("import", path)["added"] == 3
    assert sorted(everything(ygg), key=str) == sorted(before, key=str)
    assert root_of(other) == root_of(ygg.home)
    assert ygg.json("import", "--from", "ygg", "--path", path)["added"] == 0


def test_an_import_loses_nothing_newer_and_undoes_no_delete(ygg, backup):
    path, problem, fix = backup
    ygg("edit", fix, "--content", "newer")
    ygg("delete", problem)
    assert [each["id"] for each in ygg.json("import", path)["skipped"]] == [problem]
    assert {each["content"] for each in ygg.json("list")} == {"newer", "dear diary"}


def test_revive_uses_new_ids_once_and_keeps_history_and_relations(ygg, backup):
    path, problem, fix = backup
    for key in (problem, fix):
        ygg("delete", key)
        assert ygg.json("import", path, "--revive")["added"] >= 1
    assert ygg.json("import", path, "--revive")["added"] == 0
    (revived,) = ygg.json("recall", "hinge")
    shown = ygg.json("show", revived["id"])
    assert (shown["id"] != fix, shown["content"], shown["conflict"]) == (
        True,
        "oil the hinge monthly",
        False,
    )
    assert shown["relations"]["outgoing"][0]["other_content"].startswith("the kiln door")


def test_a_cut_backup_gives_what_it_has_and_fails(ygg, backup, new_home, monkeypatch):
    path = backup[0]
    lines = path.read_bytes().split(b"\n")
    path.write_bytes(b"\n".join(lines[:-3]) + b"\n" + lines[-3][:30])
    monkeypatch.setenv("YGG_HOME", str(new_home("other")))
    report = ygg.json("import", path, code=1)
    assert [each.get("line") for each in report["skipped"]] == [len(lines) - 2, None]
    assert ygg.json("list")


def test_a_newer_backup_is_refused(ygg, tmp_path):
    (tmp_path / "new").write_text('{"format": "ygg-export", "version": 5}\n')
    assert "newer ygg" in ygg("import", tmp_path / "new", code=2).err


def test_export_does_not_replace_another_file(ygg, tmp_path):
    (tmp_path / "notes").write_text("mine")
    ygg("export", "--out", tmp_path / "notes", code=2)
    assert (tmp_path / "notes").read_text() == "mine"
