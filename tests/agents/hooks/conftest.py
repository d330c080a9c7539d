import pytest


@pytest.fixture
def own_home(local, monkeypatch):
    monkeypatch.setenv("YGG_HOME", str(local.home.path))
