import shutil

import pytest

from tests.support.repositories import (
    PASSPHRASE,
    carry,
    snapshot,
    use_passphrase,
    without_bookkeeping,
)
from tests.support.spaces import ACME, clone, lines_of, move, sync
from tests.support.stores import exchange
from ygg import Client
from ygg.errors import NotFound, Refusal
from ygg.operations.maintenance import backups
from ygg.operations.restore.restore import Selection, import_backup, prepare
from ygg_sync.change import parse
from ygg_sync.space_keys import SHARED


@pytest.fixture
def back_up(tmp_path):
    return lambda local: backups.back_up(local.context, str(tmp_path / "disk"))["path"]


def restore(local, source=None, **wish):
    wish = Selection(**(wish or {"all": True}))
    return prepare(local.context, source and str(source), wish).carry_out()


def places(local):
    return {record["content"]: record["space"] for record in local.list(limit=0)}


def edges(local, key):
    found = local.relations(id=key)
    return sorted((side, edge["other_content"]) for side in found for edge in found[side])


def new_ids(done):
    return {each["content"]: each["new_id"] for each in done["memories"]}


@pytest.mark.parametrize("kind", ["kept", "folder", "m.git", "m.bundle", "copy"])
def test_a_project_comes_back_whole_and_the_source_is_only_read(
    local, back_up, tmp_path, monkeypatch, kind
):
    problem = local.save("the kiln door sticks", tags=["kiln"], pinned=True)
    fix = local.save("oil the hinge", solves=problem)
    local.edit(id=fix, content="oil the hinge monthly")
    local.save("unwanted", project="blog")
    (disk := tmp_path / "disk").mkdir()
    source = {"kept": None, "folder": disk}.get(kind, disk / kind)
    if kind.startswith("m."):
        use_passphrase(monkeypatch)
        carry(local, source, init=True, encrypt=kind == "m.bundle")
    elif kind == "copy":
        local.store.close()
        shutil.copy(local.home.database, source)
    else:
        back_up(local)
    before, was = snapshot(disk), [local.history(id=key) for key in (problem, fix)]
    local.reset(all=True)
    back = new_ids(restore(local, source, project="Shop"))
    assert snapshot(disk) == before
    assert list(back) == ["the kiln door sticks", "oil the hinge monthly"]
    assert local.texts() == sorted(back)
    shown = local.show(id=back["the kiln door sticks"])
    assert (shown["tags"], shown["pinned"]) == (["kiln"], True)
    assert edges(local, shown["id"]) == [("incoming", "oil the hinge monthly")]
    assert [[each["at"] for each in local.history(id=key)] for key in back.values()] == [
        [each["at"] for each in history] for history in was
    ]
    lines = lines_of(local)
    assert restore(local, source, project="shop")["already_here"] == 2
    assert lines_of(local) == lines


def test_two_machines_that_restore_write_the_same_changes(local, new_local, back_up):
    stays, other = local.save("stays", project="blog"), new_local("desktop")
    gone = local.save("gone", solves=stays)
    path = back_up(local)
    local.relate(from_id=stays, rel_type="CONTRADICTS", to_id=gone)
    for _ in range(2):
        local.reset(project="shop")
        exchange(local, other)
        [back] = {new_ids(restore(each, path))["gone"] for each in (local, other)}
        assert local.root() == other.root()
        assert edges(other, back) == [("incoming", "stays"), ("outgoing", "stays")]


def test_each_memory_comes_from_the_backups_that_have_it_and_no_delete_is_taken(
    local, new_local, back_up, tmp_path
):
    early, edited, other = local.save("early"), local.save("first"), new_local("desktop")
    exchange(local, other)
    back_up(local)
    local.delete(id=early)
    local.edit(id=edited, content="second")
    back_up(local)
    local.delete(id=edited)
    assert restore(other, tmp_path / "disk")["restored"] == 0
    assert other.texts() == ["early", "first"]
    # A new machine must not use a key that its peers have buried.
    restore(fresh := new_local("new"), tmp_path / "disk")
    assert early not in [record["id"] for record in fresh.list()]
    back = new_ids(restore(local, ids=[early[:12], edited[4:]]))
    assert list(back) == ["early", "second"]
    local.delete(id=back["early"])
    assert list(new_ids(restore(local, ids=[back["early"]]))) == ["early"]


@pytest.mark.parametrize(
    ("first", "then"),
    [(SHARED, "local"), (SHARED, "work"), ("work", SHARED), ("local", SHARED), ("work", "local")],
)
@pytest.mark.parametrize("reviving", [False, True])
def test_it_goes_to_the_space_that_its_project_has_now(local, back_up, first, then, reviving):
    local.new_space(name="work")
    move(local, "shop", first)
    problem = local.save("deleted before")
    later = local.save("deleted after", solves=problem)
    local.save("only moved", contradicts=problem)
    path = back_up(local)
    local.delete(id=problem)
    move(local, "shop", then)
    local.delete(id=later)
    for count in (2, 0):
        if reviving:
            assert import_backup(local.context, path, lambda _: None, revive=True).added == count
        else:
            assert restore(local)["restored"] == count
    assert len(local.texts()) == 3
    assert set(places(local).values()) == {then}
    [back] = (each["id"] for each in local.list() if "before" in each["content"])
    assert ("incoming", "deleted after") in edges(local, back)
    assert then == SHARED or not any(b"deleted " in line for line in lines_of(local, SHARED))


@pytest.mark.parametrize("reviving", [False, True])
def test_a_memory_that_was_never_here_joins_its_local_project(local, new_local, back_up, reviving):
    local.save("dear diary")
    path, fresh = back_up(local), new_local("new")
    fresh.set_project(project="shop", local=True)
    for _ in range(2):
        if reviving:
            import_backup(fresh.context, path, lambda _: None, revive=True)
        else:
            restore(fresh, path)
    assert (fresh.texts(), lines_of(fresh, SHARED)) == (["dear diary"], [])


def test_reviving_from_a_backup_that_knows_of_a_move_loses_nothing(local, new_local, back_up):
    local.save("on its way")
    exchange(local, behind := new_local("desktop"))
    local.new_space(name="work")
    move(local, "shop", "work")
    import_backup(behind.context, back_up(local), lambda _: None, revive=True)
    assert places(behind) == {"on its way": "work"}


def test_two_claims_on_a_project_are_not_guessed_between(local, new_local, back_up):
    local.save("contested")
    back_up(local)
    local.reset(all=True)
    other = new_local("desktop")
    for machine, name in ((local, "work"), (other, "club")):
        machine.new_space(name=name)
        move(machine, "shop", name)
    with local.store.write() as transaction:
        transaction.add(map(parse, lines_of(other)))
    [failed] = restore(local)["failed"]
    assert ("two spaces" in failed["reason"], local.texts()) == (True, [])


def test_a_memory_that_was_kept_back_stays_local_with_its_relation(local, back_up):
    move(local, "shop", SHARED)
    secret = local.save("kept back")
    local.edit(id=secret, space="local")
    local.save("open", solves=secret)
    back_up(local)
    local.reset(all=True)
    back = new_ids(restore(local))
    assert places(local) == {"kept back": "local", "open": SHARED}
    assert edges(local, back["open"]) == [("outgoing", "kept back")]
    assert not any(b"loc_" in line for line in lines_of(local, SHARED))


def test_a_move_through_a_space_that_this_machine_lacks_is_no_delete(local, new_local, back_up):
    local.save("there and back")
    exchange(local, desktop := new_local("desktop"))
    path = back_up(desktop)
    local.new_space(name="work")
    for space in ("work", SHARED):
        move(local, "shop", space)
    sync(local, desktop, SHARED)
    assert (restore(desktop)["already_here"], desktop.texts()) == (1, ["there and back"])
    report = import_backup(desktop.context, path, lambda _: None)
    assert (report.duplicates, report.skipped) == (1, [])


def test_a_space_that_was_left_does_not_come_back(local, back_up):
    local.save("before the move", project="billing")
    early = local.save("deleted before the move", project="billing")
    local.save("mine", project="blog")
    oldest = back_up(local)
    local.new_space(name="work")
    local.delete(id=early)
    move(local, "billing", "work")
    local.save("after the move", project="billing")
    newest = back_up(local)
    local.erase_space(space="work", force=True)
    local.reset(all=True)
    assert restore(local)["in_left_spaces"] == 3
    assert restore(local, oldest, project="blog")["already_here"] == 1
    assert prepare(local.context, oldest, Selection()).preview()["in_left_spaces"] == 1
    report = import_backup(local.context, newest, lambda _: None, revive=True)
    assert ["left" in each["reason"] for each in report.skipped] == [True, True]
    assert local.texts() == ["mine"]
    assert [space["name"] for space in local.spaces()] == [SHARED, "local"]


@pytest.mark.parametrize("importing", [False, True])
def test_a_new_machine_keeps_spaces_rules_and_local_projects(
    local, new_local, new_home, back_up, tmp_path, monkeypatch, importing
):
    local.new_space(name="work", remotes=[ACME])
    move(local, "billing", "work")
    local.save("shared before", project="diary")
    local.set_project(project="diary", local=True)
    local.set_project(project="empty", local=True)
    for project in ("billing", "diary", "blog"):
        local.save(f"of {project}", project=project)
    path, fresh = back_up(local), new_local("new")
    import_backup(fresh.context, path, lambda _: None) if importing else restore(fresh, path)
    assert without_bookkeeping(lines_of(fresh)) == without_bookkeeping(lines_of(local))
    monkeypatch.chdir(clone(tmp_path / "api", "git@github.com:acme/api.git"))
    saved = [Client(fresh.home.path).remember("next", project=each) for each in (None, "empty")]
    assert [record["space"] for record in saved] == ["work", "local"]


def test_a_project_that_turns_local_during_the_question_stays_local(local, back_up):
    first, second = local.save("shown"), local.save("deleted meanwhile")
    back_up(local)
    local.delete(id=first)
    prepared = prepare(local.context, None, Selection(all=True))
    local.set_project(project="shop", local=True)
    local.delete(id=second)
    prepared.carry_out()
    assert places(local) == {"shown": "local"}


def test_what_cannot_be_read_or_found_is_refused(local, back_up, tmp_path):
    (notes := tmp_path / "notes").write_text("mine\n")
    for source in (None, notes, tmp_path, tmp_path / "missing", local.home.database, " "):
        with pytest.raises(Refusal):
            restore(local, source)
    local.save("one")
    back_up(local)
    local.reset(all=True)
    for wish in ({"ids": ["ygg_"]}, {"project": ""}, {"project": "shop", "all": True}):
        with pytest.raises(Refusal):
            restore(local, **wish)
    for wish in ({"ids": ["ygg_zz"]}, {"project": "typo"}):
        with pytest.raises(NotFound):
            restore(local, **wish)
    assert local.texts() == []


def test_the_verb_lists_asks_and_names_damage(ygg, tmp_path, monkeypatch):
    key = ygg.remember("fire at 1200\x1b[2J")
    ygg.remember("elsewhere", "--namespace", "other")
    older, newer = (Client().backup(tmp_path / "disk")["path"] for _ in range(2))
    ygg("reset", "--all", "--yes")
    ygg("reset", "--all", "--yes", "--namespace", "other")
    listed = ygg("restore")
    assert listed.out.startswith(f"{key}\tshop\tfire at 1200")
    assert ("\x1b" in listed.out, "1 of other namespaces" in listed.err) == (False, True)
    assert "--yes" in ygg("restore", "--all", code=2).err
    with monkeypatch.context() as terminal:
        terminal.setattr("ygg.cli.output.can_ask", lambda: True)
        terminal.setattr("click.confirm", lambda *_, **__: False)
        assert "fire at 1200" in ygg("restore", key, code=2).err
    assert ygg.json("list") == []
    with open(newer, "r+b") as file:
        file.truncate(80)
    assert "cut short" in ygg("restore", "--all", "--yes", code=1).err
    assert len(ygg.json("list")) == 1
    assert ygg.json("restore", "--from", older, key)["already_here"] == 1


@pytest.mark.needs("git")
def test_one_command_brings_a_project_back_on_linked_machines(linked, tmp_path, monkeypatch):
    laptop, desktop = (machine.client for machine in linked)
    use_passphrase(monkeypatch)
    laptop.remember("the kiln fires at 1200", project="shop")
    laptop.sync_repositories(repo=tmp_path / "stick.git", init=True, encrypt=True)
    monkeypatch.delenv("YGG_SYNC_PASSPHRASE")
    laptop.sync_peers()
    assert desktop.reset(all=True)["deleted"] == 1
    for client, count in ((desktop, 1), (laptop, 0)):
        done = client.restore(source=tmp_path / "stick.git", all=True, passphrase=PASSPHRASE)
        assert done["restored"] == count
        client.sync_peers()
    assert [record["content"] for record in laptop.list()] == ["the kiln fires at 1200"]


def test_reviving_another_tools_file_into_a_local_project_stays_local(ygg, tmp_path):
    (path := tmp_path / "notes.jsonl").write_text('{"content": "dear diary", "project": "diary"}\n')
    ygg("import", path)
    ygg("reset", "--all", "--yes")
    ygg("project", "set", "diary", "--local")
    ygg("import", path, "--revive")
    assert [record["local"] for record in ygg.json("list")] == [True]


def test_what_was_deleted_is_told_from_what_was_lost(local, new_local, back_up):
    desktop = new_local("desktop")
    deleted = local.save("oil the hinge")
    exchange(local, desktop)
    lost = local.save("fire slowly")
    path = back_up(local)
    desktop.delete(id=deleted)
    done = restore(desktop, path, ids=[deleted, lost])
    assert {each["id"]: each["why"] for each in done["memories"]} == {
        deleted: "deleted",
        lost: "missing",
    }
