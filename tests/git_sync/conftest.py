from types import SimpleNamespace

import pytest

from tests.promises.machines import Loop, Machine
from ygg.system.places import projects


@pytest.fixture
def fleet(tmp_path, empty_database, monkeypatch):
    """Makes whole machines in this process. They meet only where a test syncs them."""
    monkeypatch.setattr("ygg.domain.fences._SCRYPT_COST", 2)
    template = SimpleNamespace(database=empty_database, places={None: projects.locate()})
    loop, made = Loop(), []

    def make(*names):
        new = [Machine(tmp_path / name, "me", loop, template) for name in names]
        made.extend(new)
        for machine in new:
            machine.come()
        return [machine.client for machine in new]

    yield make
    for machine in made:
        machine.close()
    loop.take_turns(5)
    loop.close()
