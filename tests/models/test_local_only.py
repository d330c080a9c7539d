"""A space can forbid every model that is not on this machine."""

import pytest

from tests.support.embedding_server import EmbeddingServer
from tests.support.model_server import ModelServer
from tests.support.spaces import ACME, clone, move, standing_in
from tests.support.transcripts import append, claude_row, memories
from ygg.models.catalog import runs_elsewhere

# A server on loopback that passes this model's requests on to a cloud.
CLOUD = "big:120b-cloud"


@pytest.fixture
def strict(ygg, local, monkeypatch, tmp_path):
    """The checkout of a project that a rule of a strict space takes."""
    monkeypatch.setenv("YGG_HOME", str(local.home.path))
    local.new_space(name="work", remotes=[ACME], local_models=True)
    move(local, "billing", "work")
    return clone(tmp_path / "payroll", "git@github.com:acme/payroll.git")


def test_what_counts_as_elsewhere():
    assert runs_elsewhere("http://desk.lan:11434", "small")
    assert runs_elsewhere("http://localhost:11434", "big:cloud")
    assert not runs_elsewhere("http://[::1]:11434", "small")


def test_neither_memories_nor_queries_are_embedded_elsewhere(local, strict):
    local.save("The blog uses bun")
    local.save("Cents, never floats", project="billing")
    with EmbeddingServer(model=CLOUD) as server:
        for name, value in server.settings.items():
            local.context.settings.set(name, value)
        assert local.embed_missing() == {"healed": 1, "missing": 0, "error": None, "withheld": 1}
        assert local.search(query="floats", current_project="billing")
        assert local.search(query="floats", space="work")
        local.bootstrap(project="billing", query="floats")
        standing_in(local, strict)("relevant", prompt="why are the floats wrong here")
        local.search(query="bundler", current_project="shop")
        assert "bundler" in server.texts
        assert not any("floats" in text for text in server.texts)
        local.set_space(space="work", local_models=False)
        local.context.resident["embedding"].catch_up()
        assert "Cents, never floats" in server.texts


def test_a_transcript_waits_for_a_model_on_this_machine(ygg, local, strict, tmp_path):
    append(path := tmp_path / "s.jsonl", claude_row("Salaries are monthly", cwd=str(strict)))
    with ModelServer(answer=memories("Salaries are paid monthly")) as server:
        given = ("distill", path, "--ollama-url", server.url)
        for more in ([], ["--project", "blog"]):
            said = ygg(*given, "--model", CLOUD, *more).err
            assert "Skipped 1 transcript: the space work allows only" in said
        assert server.requests == []
        ygg(*given)
    assert [(each["project"], each["space"]) for each in local.list()] == [("payroll", "work")]


def test_consolidate_skips_its_groups(ygg, local, strict, monkeypatch):
    for project in ("billing", "shop"):
        for end in ("first", "beforehand"):
            text = f"To deploy {project} to staging, run every database migration {end}"
            local.save(text, project=project)
    with ModelServer(answer={"same": False, "text": ""}, model=CLOUD) as server:
        monkeypatch.setenv("YGG_DISTILL_URL", server.url)
        monkeypatch.setenv("YGG_BG_MODEL", CLOUD)
        assert "skipped 1 group: the space work" in ygg("consolidate", "--once").out
        assert ["billing" in prompt for prompt in server.prompts] == [False]
