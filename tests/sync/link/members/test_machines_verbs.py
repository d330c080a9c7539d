"""`ygg machines`, `revoke` and `status`, on real daemons."""

import shutil

import pytest

from tests.git_sync.test_first_meeting import answers  # noqa: F401
from tests.support.machine import eventually
from tests.support.repositories import PASSPHRASE, bare, use_passphrase
from ygg import YggError, __version__


def test_revoke_names_who_is_left_and_outlives_every_way_back(
    ygg, new_machine, tmp_path, monkeypatch
):
    use_passphrase(monkeypatch)
    laptop, lost, away = (new_machine(name) for name in ("laptop", "lost", "away"))
    monkeypatch.setenv("YGG_HOME", str(laptop.home))
    for each in (lost, away):
        each.link(laptop)
    laptop.save("before the theft")
    vault, plain = bare(tmp_path / "vault.git"), tmp_path / "plain.bundle"
    laptop.run("sync", "--repo", vault, "--encrypt", env={"YGG_SYNC_PASSPHRASE": PASSPHRASE})
    ygg("sync", "--bundle", plain)
    ygg("backup", "--to", tmp_path / "backups", "--once")
    assert [(each["name"], each["version"]) for each in ygg.json("machines")] == [
        ("laptop", __version__),
        ("away", __version__),
        ("lost", __version__),
    ]
    away.stop()
    laptop.stop()
    shutil.copy(laptop.home / "ygg.sqlite", tmp_path / "before.sqlite")
    laptop.start()

    assert "--yes" in ygg("revoke", "lost", code=2).err
    said = ygg("revoke", "lost", "--yes").out
    assert "Not heard yet: away." in said
    assert f"ygg sync --repo {vault} --rekey" in said
    assert f"{plain} is not encrypted" in said
    assert "not yet known to be refused by: away" in ygg("status").err
    away.start()
    eventually(lambda: ygg.json("revoke", "lost")["heard"] == ["away"])
    away.stop()

    ygg("reset", "--all", "--yes")
    ygg("restore", "--all", "--yes", "--from", tmp_path / "backups")
    laptop.stop()
    ygg("repair")
    laptop.start()
    assert laptop.client.machine("lost")["revoked"]
    laptop.stop()
    shutil.copy(tmp_path / "before.sqlite", laptop.home / "ygg.sqlite")
    laptop.start()
    assert laptop.client.machine("lost")["revoked"]
    with pytest.raises(YggError, match="revoked"):
        lost.link(laptop)


def test_names_what_is_unsent_and_conflicts(ygg, new_machine, monkeypatch):
    laptop, desktop = new_machine("laptop"), new_machine("desktop")
    monkeypatch.setenv("YGG_HOME", str(laptop.home))
    key = laptop.save("original")
    desktop.client.link(ygg("link", "--name", "tower").out.strip())
    assert "tower: nothing to send\n" in ygg("status").out
    ygg("machines", "rename", "laptop", "slab")
    assert laptop.client.settings["machine_name"] == "slab"
    eventually(lambda: desktop.client.peers()[0]["name"] == "slab")
    assert laptop.client.sync_peers()[0]["in_sync"]

    desktop.stop()
    eventually(lambda: "away" in ygg("status").out)
    laptop.client.edit(key, "edited here")
    laptop.save("new")
    assert "tower: 2 changes unsent; away" in ygg("status").out
    desktop.client.call_here("edit", {"id": key, "content": "edited there"})
    desktop.start()
    eventually(lambda: laptop.client.show(key)["conflict"])
    assert "It brought 1 conflict" in ygg("link", "--sync").out
    assert "tower: nothing to send\n" in ygg("status").out


def test_every_way_of_linking_first_says_what_will_go(
    ygg,
    new_machine,
    monkeypatch,
    answers,  # noqa: F811
):
    laptop, desktop = new_machine("laptop"), new_machine("desktop")
    monkeypatch.setenv("YGG_HOME", str(laptop.home))
    monkeypatch.setattr("ygg.cli.output.is_terminal", lambda *_: True)
    monkeypatch.setenv("NO_COLOR", "1")
    laptop.client.new_space("work")
    laptop.client.move_project("billing", "work")
    laptop.save("Cents, never floats", project="billing")
    laptop.save("Tea is at four")
    shared, work = "shared: 1 memory in shop", "work: 1 memory in billing"
    offer = desktop.client.invite()
    assert work in ygg("link", "--space", "work").err
    for way, told, kept in (
        ([offer["code"]], shared, work),
        ([offer["words"], "--host", offer["address"]], shared, work),
        (["--ssh", "not a host"], shared, work),
        (["--via", "false", "--space", "work"], work, shared),
    ):
        answers.append("n")
        said = ygg("link", *way, code=2).err
        assert (told in said, kept in said, "nothing was linked" in said) == (True, False, True)
    assert desktop.texts() == []
    assert shared in ygg("link", offer["code"], "--yes").err
    assert desktop.texts() == ["Tea is at four"]
