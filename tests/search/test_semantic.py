import re

import pytest

from tests.search.test_keywords import fill, found
from tests.store.test_erasure import on_disk
from tests.support.embedding_server import EmbeddingServer
from ygg.models import catalog
from ygg.operations.memories import recall
from ygg.search import semantic
from ygg.store.projections import memories, vectors


@pytest.fixture
def server():
    with EmbeddingServer() as running:
        yield running
        running.awake.set()


def use(local, server, **settings):
    for key, value in (server.settings | settings).items():
        local.context.settings.set(key, value)
    return local.embed_missing()


def stored(local):
    with local.store.read() as db:
        return [vector for batch in vectors.after(db, 0) for _, _, vector in batch]


@pytest.mark.parametrize("dialect", ["ollama", "openai"])
def test_a_memory_is_found_by_meaning(local, dialect):
    fill(local, ["car park", *map("shelf {}".format, range(70))])
    with EmbeddingServer(dialect, key="sesame") as server:
        assert "embed_api_key" in use(local, server)["error"]
        assert use(local, server, embed_api_key="sesame")["healed"] == 71
        hit = local.search(query="automobile")[0]
        assert [each["content"] for each in local.relevant(prompt="voiture")] == ["car park"]
        assert not local.relevant(prompt="walrus")
    assert (hit["content"], hit["nearest"], hit["lexical_score"]) == ("car park", True, 0)
    assert max(len(request["input"]) for request in server.requests) == 32
    assert (local.health()["dense"], local.health()["embeddings_missing"]) == ("active (tiny)", 0)


def test_a_filter_applies_before_the_nearest_are_cut(local, server, monkeypatch):
    monkeypatch.setattr("ygg.search.matrix._LOOKS", (1,))
    local.save("car by the far gate", project="yard")
    fill(local, map("car {}".format, range(150)))
    use(local, server)
    assert found(local, "automobile", project="yard") == ["car by the far gate"]


def test_a_write_never_waits_for_the_model_and_is_found_meanwhile(local, server):
    fill(local, ["kiln door", "kiln shelf"])
    use(local, server)
    local.save("the kiln fuse blew")
    assert "the kiln fuse blew" not in server.texts
    assert found(local, "kiln fuse")[0] == "the kiln fuse blew"
    assert local.model_status()["missing"] == 1


@pytest.mark.parametrize("fault", ["slow", "down", "garbage", "narrower"])
def test_keywords_answer_when_the_model_does_not(local, server, monkeypatch, fault):
    local.save("kiln door")
    use(local, server)
    with monkeypatch.context() as patch:
        if fault == "slow":
            patch.setattr(recall, "_SEARCH_WAIT_S", 0.01)
            server.awake.clear()
        server.status = 503 if fault == "down" else 200
        server.reply = {"garbage": {"embeddings": "x"}, "narrower": {"embeddings": [[1]]}}.get(
            fault
        )
        assert found(local, "kiln") == ["kiln door"]
    status = local.model_status()
    assert (status["state"], bool(status["fix"])) == ("failing", True)
    assert "kiln" not in str(status)


def test_a_refused_text_does_not_hold_up_the_rest_and_is_reported(local, server):
    fill(local, ["one", "poison", "three", "long " * 200 + "poison"])
    result = use(local, server)
    assert (result["healed"], result["missing"]) == (3, 1)
    assert "refused 1" in result["error"]


def test_another_model_replaces_the_vectors_only_once_it_works(local, server):
    local.save("car")
    use(local, server)
    first = stored(local)
    assert "ollama pull absent" in use(local, server, embed_model="absent")["error"]
    assert (local.model_status()["state"], stored(local)) == ("missing", first)
    server.salt = "the same name, but other weights"
    use(local, server)
    assert len(stored(local)) == 1
    assert stored(local) != first
    assert found(local, "automobile") == ["car"]


def test_a_vector_goes_with_its_text(local, server):
    edited, deleted, pinned = map(local.save, ["car", "kiln", "glaze"])
    use(local, server)
    *gone, kept = stored(local)
    local.edit(id=edited, content="door")
    local.edit(id=pinned, pinned=True)
    local.delete(id=deleted)
    local.engine.upkeep()
    assert stored(local) == [kept]
    assert on_disk(local, b"|".join(map(re.escape, [*gone, kept]))) == {kept}
    assert found(local, "automobile") == []
    assert local.reindex()["healed"] == 1


def test_near_pairs(local, server, monkeypatch):
    monkeypatch.setattr(semantic, "_PAIR_BLOCK", 2)
    fill(local, ["red car", "kiln", "glaze", "red automobile"])
    with local.store.read() as db:
        held = memories.by_age(db, local.context.scope(db).all(), None)
    assert semantic.near_pairs(local.context, held, 0.9) == []
    use(local, server)
    ((one, other, _),) = semantic.near_pairs(local.context, held, 0.9)
    assert {one.content, other.content} == {"red car", "red automobile"}


def test_setup_changes_nothing_unless_the_model_works(ygg, server, monkeypatch):
    monkeypatch.setattr("ygg.models.files.check_extra", lambda *modules: None)
    ygg.remember("car park")
    served = ("setup", "--backend", "ollama", "--url", server.url, "--model")
    assert "ollama pull absent" in ygg(*served, "absent", code=1).err
    assert "neither a folder" in ygg("setup", "--model", "nonsense", code=1).err
    assert "--yes" in ygg("wizard", code=2).err
    assert ygg("config", "get", "embed_model").out.strip() == ""
    assert ygg.json(*served, "tiny")["embedded"] == 1
    asked = len(server.requests)
    assert not ygg.json("recall", "automobile"), "with no daemon, a search loads no model"
    assert len(server.requests) == asked
    ygg.remember("poison")
    assert "not every memory is embedded" in ygg("reindex", code=1).err
    ygg("setup", "--off")
    assert "embeddings_missing" not in ygg("health").json


def test_setup_warns_before_text_leaves_the_machine(ygg, server, monkeypatch):
    assert catalog.is_elsewhere("https://models.example/v1")
    assert not any(map(catalog.is_elsewhere, ["http://localhost:1", "http://[::1]", server.url]))
    monkeypatch.setattr(catalog, "is_elsewhere", lambda _: True)
    result = ygg("setup", "--backend", "ollama", "--url", server.url, "--model", "tiny")
    assert "will leave this machine" in result.err


def test_providers_lists_what_answers(ygg, server, monkeypatch):
    with EmbeddingServer("openai", model="other") as second:
        monkeypatch.setattr(
            "ygg.cli.admin.models.LOCAL_SERVERS", {"A": server.url, "B": second.url}
        )
        listed = [(each["backend"], each["models"]) for each in ygg.json("providers")]
    assert listed == [("ollama", ["tiny"]), ("openai", ["other"])]


@pytest.mark.parametrize(
    ("memory_mb", "language", "alias"),
    [
        (16000, "en", "granite"),
        (2000, "en", "minilm"),
        (2000, "ja", "granite"),
        (900, "ja", "minilm"),
    ],
)
def test_recommend_fits_the_memory_and_the_languages(ygg, monkeypatch, memory_mb, language, alias):
    monkeypatch.setattr(catalog, "hardware", lambda: catalog.Hardware("Linux", 4, memory_mb))
    assert f"ygg setup --model {alias}" in ygg("hw", "--language", language).out
