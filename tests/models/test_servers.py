from email.utils import formatdate

import pytest

from tests.support.embedding_server import EmbeddingServer
from tests.support.model_server import ModelServer
from ygg.models import chat, servers
from ygg.models.catalog import ModelChoice, ModelError
from ygg.system.home import Home
from ygg.system.settings import Settings

NOW = 1_800_000_000


class Clock:
    slept = 0

    def sleep(self, seconds):
        self.slept += seconds

    def time(self):
        return NOW + self.slept

    monotonic = time


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(servers, "time", Clock())
    monkeypatch.setattr(servers, "_not_before", {})
    return servers.time


@pytest.fixture(params=["chat", "embedding"])
def served(request):
    """A server that wants a key, and a function that asks it one thing."""
    if request.param == "chat":
        with ModelServer("openai", [1], key="sesame") as server:
            given = {"distill_url": server.url + "/v1", "distill_api_key": "sesame"}
            yield server, lambda: chat.ChatModel(Settings(Home(), given)).ask_json("", "one")
    else:
        with EmbeddingServer("openai", key="sesame") as server:
            model = servers.Server(ModelChoice("openai", "tiny", server.url, "sesame"))
            yield server, lambda: model.embed(["one"])


def test_retry_after_is_sat_out(served, clock):
    server, ask = served
    date = formatdate(NOW + 30, usegmt=True)
    server.interruptions = [(429, {"Retry-After": "7"}), (503, {"Retry-After": date})]
    assert len(ask()) == 1
    assert clock.slept == 30


def test_a_long_pause_is_reported_and_kept(served, clock):
    server, ask = served
    server.interruptions = [(429, {"Retry-After": "600"})]
    for _ in range(2):
        with pytest.raises(ModelError, match="asks to wait 600 s"):
            ask()
    assert (len(server.authorizations), clock.slept) == (1, 0)
    clock.sleep(600)
    assert len(ask()) == 1


@pytest.mark.parametrize(("value", "requests"), [("soon", 1), ("-5", 1), ("", 1), ("0", 4)])
def test_a_server_that_stays_busy_is_given_up(served, clock, value, requests):
    server, ask = served
    server.interruptions = [(503, {"Retry-After": value})] * 10
    with pytest.raises(ModelError, match="HTTP 503"):
        ask()
    assert len(server.authorizations) == requests


@pytest.mark.parametrize("status", [302, 307])
def test_neither_a_redirect_nor_a_proxy_gets_the_key(served, status, monkeypatch):
    server, ask = served
    with ModelServer() as other:
        monkeypatch.setenv("http_proxy", other.url)
        monkeypatch.setenv("no_proxy", "")
        server.interruptions = [(status, {"Location": other.url})]
        with pytest.raises(ModelError, match=f"HTTP {status}"):
            ask()
    assert (server.authorizations, other.authorizations) == (["Bearer sesame"], [])
