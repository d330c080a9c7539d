import pytest

from ygg.errors import Busy
from ygg.system.home import Home
from ygg.system.settings import Settings
from ygg_sync.locks import Lock, is_held


def test_a_lock_that_is_held_raises_and_leaves_the_holder_its_lock(tmp_path):
    path = tmp_path / "lock"
    with Lock(path, 0, Busy("first")):
        with pytest.raises(Busy, match="second"), Lock(path, 0.05, Busy("second")):
            pass
        assert is_held(path)
    assert not is_held(path)


def test_a_public_lock_leaves_no_file(tmp_path):
    with Lock(tmp_path / "lock", 0, Busy(), public=True):
        assert is_held(tmp_path / "lock")
    assert not (tmp_path / "lock").exists()


def test_a_setting_is_not_written_without_its_lock(tmp_path, monkeypatch):
    home = Home(tmp_path / "home")
    settings = Settings(home)
    settings.set("recall_limit", "2")
    real = Home.lock
    monkeypatch.setattr(Home, "lock", lambda self, name, job: real(self, name, job, 0.05))
    with home.lock("config", "a test"), pytest.raises(Busy):
        settings.set("recall_limit", "4")
    assert Settings(home)["recall_limit"] == "2"
