import pytest

from tests.support.embedding_server import EmbeddingServer
from tests.support.model_server import ModelServer
from ygg.models import chat
from ygg.system.home import Home
from ygg.system.settings import Settings


def sent_to(server, **options):
    server.authorizations.clear()
    chat.ChatModel(Settings(Home(), options)).ask_json("", "one")
    return set(server.authorizations)


@pytest.fixture
def servers():
    with ModelServer("openai", [1]) as first, ModelServer("openai", [1]) as second:
        yield first, second


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("https://openrouter.ai/api/v1", "sesame"),
        ("https://us.OpenRouter.ai:443/api", "sesame"),
        ("http://openrouter.ai/api/v1", ""),
        ("https://openrouter.ai.example.invalid/v1", ""),
        ("https://openrouter.ai@example.invalid/v1", ""),
        ("https://example.invalid/openrouter.ai", ""),
        ("https://[", ""),
    ],
)
def test_which_urls_are_openrouters(monkeypatch, url, key):
    monkeypatch.setenv("OPENROUTER_API_KEY", "sesame")
    assert Settings(Home()).api_key("distill_api_key", url) == key


def test_a_key_from_the_environment_stays_with_its_service(servers, monkeypatch):
    first, second = servers
    monkeypatch.setenv("OPENROUTER_API_KEY", "sesame")
    monkeypatch.setenv("YGG_DISTILL_URL", first.url)
    assert sent_to(first) == {None}
    monkeypatch.setenv("YGG_DISTILL_API_KEY", "barley")
    assert sent_to(first) == {"Bearer barley"}
    assert sent_to(second, distill_url=second.url) == {None}


@pytest.mark.parametrize("order", ["key first", "url first", "as 0.1 saved it"])
def test_a_saved_key_does_not_follow_the_url(ygg, servers, order):
    first, second = servers
    steps = [("distill_api_key", "sesame"), ("distill_url", first.url)]
    for step in steps if order == "key first" else reversed(steps):
        ygg("config", "set", *step)
    if order == "as 0.1 saved it":
        (ygg.home / "distill_api_key_server").unlink()
    assert sent_to(first) == {"Bearer sesame"}
    assert sent_to(second, distill_url=second.url) == {None}
    assert "is not sent" in ygg("config", "set", "distill_url", second.url).err
    assert sent_to(second) == {None}
    ygg("config", "set", "distill_api_key", "barley")
    assert sent_to(second) == {"Bearer barley"}


def test_setup_gives_a_new_server_only_a_new_key(ygg):
    with EmbeddingServer("openai", key="sesame") as first, EmbeddingServer("openai") as second:
        setup = ("setup", "--backend", "openai", "--model", "tiny", "--url")
        ygg.remember("kiln")
        ygg("config", "set", "embed_api_key", "sesame")
        ygg(*setup, first.url)
        ygg(*setup, second.url)
        ygg("providers", "--url", second.url)
        assert set(second.authorizations) == {None}
        first.key = "barley"
        ygg("config", "set", "embed_api_key", "barley")
        assert ygg.json(*setup, first.url)["embedded"] == 1
