import pytest


@pytest.fixture
def vault(local, tmp_path):
    local.set_vault(folder=str(tmp_path / "notes"))
    return tmp_path / "notes"
