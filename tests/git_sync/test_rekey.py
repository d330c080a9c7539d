"""Changing a repository's passphrase."""

import pytest

from tests.support.repositories import (
    PASSPHRASE,
    attempt,
    bare,
    carry,
    every_object,
    served,
    snapshot,
    use_passphrase,
)
from ygg import Client

NEW = "ten kilns in a ring"


@pytest.fixture(params=["folder", "bundle", "remote"])
def place(request, tmp_path, monkeypatch):
    use_passphrase(monkeypatch)
    stick = bare(tmp_path / "m.git")
    with served(stick) as url:
        yield {"folder": stick, "bundle": tmp_path / "m.bundle", "remote": url}[request.param]


def test_only_the_new_passphrase_opens_it_and_nothing_is_lost(
    ygg, local, new_local, place, monkeypatch, tmp_path
):
    option = "--bundle" if str(place).endswith(".bundle") else "--repo"
    ygg.remember("kiln")
    ygg("sync", option, place, "--encrypt")
    (old_key,) = (ygg.home / "git" / "keys").iterdir()
    local.save("glaze")
    carry(local, place)
    assert "new passphrase" in ygg("sync", option, place, "--rekey", code=2).err
    assert ygg.json("sync", "--list")[0]["error"] is None
    monkeypatch.setenv(
        "YGG_SYNC_NEW_PASSPHRASE" if option == "--repo" else "YGG_SYNC_PASSPHRASE", NEW
    )
    assert "It has the new passphrase" in ygg("sync", option, place, "--rekey").out
    assert not old_key.exists()
    if place == tmp_path / "m.git":
        assert old_key.name not in every_object(place)

    monkeypatch.setenv("YGG_SYNC_PASSPHRASE", PASSPHRASE)
    assert "wrong" in attempt(local, place)["error"]
    monkeypatch.delenv("YGG_SYNC_PASSPHRASE")
    assert "needs a passphrase" in attempt(local, place)["error"]
    ygg("sync", option, place)
    fresh = new_local("fresh")
    Client(fresh.home.path).sync_repositories(**{option[2:]: place}, passphrase=NEW)
    assert fresh.texts() == ["glaze", "kiln"]


def test_a_plain_repository_is_not_rekeyed(ygg, tmp_path):
    ygg("sync", "--repo", stick := bare(tmp_path / "m.git"))
    before = snapshot(stick)
    assert "--encrypt --repair" in ygg("sync", "--repo", stick, "--rekey", code=2).err
    assert snapshot(stick) == before
