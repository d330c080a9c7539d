import pytest

from tests.setup.desk import Desk
from tests.support.model_server import ModelServer
from ygg.cli.admin import install


@pytest.fixture
def desk(scratch_home, tmp_path, monkeypatch):
    """Install's closing checks start many processes, so only the tests of doctor run them."""
    monkeypatch.setattr(install, "_examine", lambda show: [])
    with ModelServer(answer={"ok": True}) as server:  # `stophooks` asks it a question.
        monkeypatch.setenv("YGG_DISTILL_URL", server.url)
        yield Desk(scratch_home, tmp_path, monkeypatch)
