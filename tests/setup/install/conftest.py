import pytest

from tests.setup.install.desk import Desk
from ygg.cli import doctor


@pytest.fixture
def desk(scratch_home, tmp_path, monkeypatch):
    """Install's closing checks start many processes, so only the tests of doctor run them."""
    monkeypatch.setattr(doctor, "examine", lambda show: [])
    return Desk(scratch_home, tmp_path, monkeypatch)
