"""`ygg sync`, the remembered repositories, and their operations."""

import shutil
import subprocess
import sys

import pytest

from tests.support.machine import eventually
from tests.support.repositories import PASSPHRASE, bare, carry, notes, served, use_passphrase
from ygg import Client
from ygg.errors import Refusal
from ygg.git_sync import visit
from ygg.git_sync.admission import ThisMachine
from ygg.git_sync.records import GitHome
from ygg.store.log.replica import StoreHoldings
from ygg_sync.git.media.folder import Folder


def test_a_repository_is_remembered_from_any_folder(ygg, tmp_path, monkeypatch):
    assert "--repo" in ygg("sync", code=2).err
    key = ygg.remember("kiln")
    assert "would receive 0, send 1" in ygg("sync", "--repo", "m.git", "--init", "--dry-run").out
    assert "received 0, sent 1, deleted 0" in ygg("sync", "--repo", "m.git", "--init").out
    monkeypatch.chdir(tmp_path)
    ygg("delete", key)
    assert ygg("sync").out.splitlines() == [
        f"in sync with {tmp_path / 'shop' / 'm.git'}: received 0, sent 1, deleted 1",
        "The deleted text is erased there.",
    ]
    assert "in sync" in ygg("sync", "--list").out
    ygg("sync", "--forget", "shop/m.git")
    assert ygg.json("sync", "--list") == []
    assert "not remembered" in ygg("sync", "--forget", "shop/m.git", code=2).err


def test_a_dry_run_prints_the_plan(ygg, local, tmp_path):
    stick = bare(tmp_path / "m.git")
    here, there = ygg.remember("kiln"), ygg.remember("glaze")
    ygg("sync", "--repo", stick)
    carry(local, stick)
    local.delete(id=here)
    new = local.save("clay")
    carry(local, stick)
    ygg("delete", there)
    assert ygg.json("sync", "--dry-run")["repositories"][0]["plan"] == {
        "receive": sorted([here, new]),
        "send": [there],
        "delete_here": [here],
        "delete_there": [there],
    }
    assert f"  delete here: {here[:12]}" in ygg("sync", "--dry-run").out
    assert "plan" not in ygg.json("sync")["repositories"][0]


def test_several_repositories_all_get_the_union_though_one_is_missing(ygg, local, tmp_path):
    first, gone, last = (bare(tmp_path / name) for name in ("first", "gone", "last"))
    for place in (first, gone, last):
        ygg("sync", "--repo", place)
    shutil.rmtree(gone)
    local.save("kiln")
    carry(local, last)
    result = ygg("sync", "--json", code=1)
    assert (result.json["received"], result.json["sent"], result.json["in_sync"]) == (1, 1, False)
    assert str(gone) in result.err
    assert not gone.exists()
    assert [each["in_sync"] for each in ygg.json("sync", "--list")] == [True, False, True]


def test_the_setting_names_a_repository_too(ygg, tmp_path):
    ygg("config", "set", "sync_repo", bare(tmp_path / "m.git"))
    ygg.remember("kiln")
    assert ygg.json("sync")["sent"] == 1
    ygg("sync", "--forget", tmp_path / "m.git")
    ygg("sync", code=2)


@pytest.mark.parametrize(
    "arguments",
    [
        ["--repo", "a", "--bundle", "b"],
        ["--init"],
        ["--rekey"],
        ["--auto", "on"],
        ["--repo", "a", "--auto", "off"],
        ["--repo", "a", "--rekey", "--dry-run"],
        ["--list", "--repair"],
        ["--repo", ""],
        ["--repo=-oProxyCommand=x:y"],
        ["--bundle", "."],
        ["--bundle", "https://localhost/m.bundle"],
    ],
)
def test_bad_usage_is_refused(ygg, arguments):
    assert ygg("sync", *arguments, code=2).err


def test_missing_git_and_a_damaged_list_name_the_next_step(ygg, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "Install it" in ygg("sync", "--repo", "m.git", "--init", code=1).err
    assert not (tmp_path / "shop" / "m.git").exists()
    (ygg.home / "git" / "repositories.json").write_text('[{"kind": ')
    assert "Remove it" in ygg("sync", code=1).err


def test_the_passphrase_is_asked_for_once_and_forgotten_with_the_repository(ygg, monkeypatch):
    use_passphrase(monkeypatch)
    monkeypatch.delenv("YGG_SYNC_PASSPHRASE")
    typed = [PASSPHRASE] * 2
    monkeypatch.setattr("ygg.cli.output.can_ask", lambda: True)
    monkeypatch.setattr("click.termui.hidden_prompt_func", lambda _: typed.pop())
    ygg("sync", "--repo", "m.git", "--init", "--encrypt")
    assert typed == []
    assert "(encrypted)" in ygg("sync").out
    ygg("sync", "--forget", "m.git")
    typed.append("a guess")
    assert "wrong" in ygg("sync", "--repo", "m.git", code=2).err


def test_the_state_of_a_repository_is_true_without_a_sync(local, new_local, tmp_path):
    def state():
        (found,) = local.repositories()
        return found["in_sync"], found["reachable"]

    with pytest.raises(Refusal):
        local.sync_repositories()
    carry(local, stick := bare(tmp_path / "m.git"))
    assert state() == (True, True)
    local.save("kiln")
    assert state() == (False, True)
    assert local.sync_repositories()["sent"] == 1
    assert state() == (True, True)
    (other := new_local("other")).save("glaze")
    carry(other, stick)
    assert state() == (False, True)
    shutil.rmtree(stick)
    assert state() == (False, False)
    assert "mounted" in local.sync_repositories()["repositories"][0]["error"]


def test_with_real_daemons_news_is_pushed_on_and_a_linked_delete_empties_the_cache(
    linked, new_local, tmp_path
):
    laptop, desktop = linked
    far = new_local("far")
    key = far.save("kiln")
    with served(bare(tmp_path / "m.git")) as url:
        carry(far, url)
        laptop.run("sync", "--repo", url)
        eventually(lambda: desktop.texts() == ["kiln"])
        script = "from ygg.cli.main import run; import sys; run(['sync']); print(*sys.modules)"
        idle = subprocess.check_output([sys.executable, "-c", script], env=laptop.env, text=True)
        assert ("in sync" in idle, "sqlalchemy" in idle) == (True, False)
        cache = GitHome(laptop.client.home).cache_of(url)
        assert cache.exists()
        desktop.client.delete(key)
        eventually(lambda: not cache.exists())
        assert laptop.client.call("sync_repositories")["deleted"] == 1
        carry(far, url)
    assert far.texts() == []


def test_a_new_bundle_is_said_to_be_new_and_plain(ygg, monkeypatch):
    ygg.remember("kiln")
    assert "It is new" not in ygg("sync", "--bundle", "m.bundle", "--dry-run").out
    assert "It is new, and not encrypted" in ygg("sync", "--bundle", "m.bundle").out
    ygg.remember("glaze")
    assert "It is new" not in ygg("sync", "--bundle", "m.bundle").out
    assert "ygg sync --bundle" in ygg("import", "m.bundle", code=2).err
    monkeypatch.setenv("YGG_SYNC_PASSPHRASE", PASSPHRASE)
    printed = ygg("sync", "--bundle", "e.bundle", "--encrypt").out
    assert "It is new" in printed
    assert "not encrypted" not in printed


def test_a_folder_that_holds_a_repository_points_to_it(ygg, tmp_path):
    (tmp_path / "stick").mkdir()
    ygg("sync", "--repo", tmp_path / "stick" / "m.git", "--init")
    refusal = ygg("sync", "--repo", tmp_path / "stick", code=2).err
    assert f'`ygg sync --repo "{tmp_path / "stick" / "m.git"}"`' in refusal


def test_a_delete_that_is_synced_names_the_bundles_it_did_not_reach(ygg):
    key = ygg.remember("kiln")
    ygg("sync", "--bundle", "m.bundle")
    assert "m.bundle" not in ygg("sync", "--repo", "m.git", "--init").err
    ygg("delete", key)
    assert "m.bundle may still hold" in ygg("sync").err
    assert "may still hold" not in ygg("sync", "--bundle", "m.bundle").err


def test_a_sync_that_ends_out_of_sync_exits_1(ygg, tmp_path, monkeypatch):
    ygg.remember("kiln")
    publish, numbers = Folder.publish, iter(range(100))

    def with_a_write(folder, commit):
        Client().remember(f"meanwhile {next(numbers)}")
        return publish(folder, commit)

    monkeypatch.setattr(Folder, "publish", with_a_write)
    result = ygg("sync", "--repo", bare(tmp_path / "m.git"), code=1)
    assert result.out.startswith("not in sync")
    assert "Sync again" in result.err


def test_what_a_second_visit_brings_reaches_the_other_repositories(
    ygg, local, tmp_path, monkeypatch
):
    first, second = bare(tmp_path / "first"), bare(tmp_path / "second")
    for place in (first, second):
        ygg("sync", "--repo", place)
    local.save("kiln")
    carry(local, second)
    fetch, visits = Folder.fetch, []

    def with_news(folder):
        visits.append(folder)
        if len(visits) == 2:
            local.save("glaze")
            carry(local, first)
        return fetch(folder)

    monkeypatch.setattr(Folder, "fetch", with_news)
    assert ygg.json("sync")["received"] == 2
    assert [each["in_sync"] for each in ygg.json("sync", "--list")] == [True, True]


def test_a_sync_names_the_conflicts_that_it_makes_once(ygg, local, tmp_path):
    key = ygg.remember("kiln")
    ygg("sync", "--repo", stick := bare(tmp_path / "m.git"))
    carry(local, stick)
    local.edit(id=key, content="gas kiln")
    assert carry(local, stick)["conflicts"] == 0
    ygg("edit", key, "wood kiln")
    assert ygg.json("sync", "--dry-run")["repositories"][0]["conflict_ids"] == [key]
    assert f"It brought 1 conflict, from edits on two machines: {key[:12]}" in ygg("sync").out
    assert carry(local, stick)["conflicts"] == 1
    local.edit(id=key, pinned=True)
    carry(local, stick)
    assert ygg.json("sync")["conflicts"] == 0


def test_bundles_are_listed_and_checked_with_what_is_unsent(ygg, local, tmp_path):
    def state():
        (found,) = ygg.json("sync", "--list")
        return found["in_sync"], found["unsent"]

    local.take(notes(5))
    carry(local, bundle := tmp_path / "m.bundle")
    ygg("sync", "--bundle", bundle)
    assert state() == (True, 0)
    local.save("clay")
    carry(local, bundle)
    assert state() == (False, 0)
    ygg("delete", f"ygg_{0:032x}")
    ygg.remember("kiln")
    assert state() == (False, 2)
    assert "m.bundle differs from this machine; changes unsent: 2" in ygg("doctor", code=None).out
    Client().forget_repository(bundle)
    assert ygg.json("sync", "--list") == []


def test_the_store_is_opened_only_when_either_side_has_news(
    local, new_local, tmp_path, monkeypatch
):
    def opens_store():
        opened, held = [], StoreHoldings(local.store)
        daemon = ThisMachine(local.home, local.context.settings, lambda: held)
        machine = ThisMachine(
            local.home, local.context.settings, lambda: opened.append(1) or held, daemon.standing
        )
        result = visit.sync(machine, visit.Request())
        assert (result["in_sync"], result["repositories"][0]["space"]) == (True, "shared")
        return bool(opened)

    carry(local, stick := bare(tmp_path / "m.git"))
    assert not opens_store()
    local.save("kiln")
    assert [opens_store(), opens_store()] == [True, False]
    (other := new_local("other")).save("glaze")
    carry(other, stick)
    assert [opens_store(), opens_store()] == [True, False]
    monkeypatch.setattr("ygg.git_sync.admission.__version__", "99.0")  # The roster lists it.
    assert [opens_store(), opens_store()] == [True, False]
    assert local.texts() == ["glaze", "kiln"]
