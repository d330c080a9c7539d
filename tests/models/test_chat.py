import threading

import pytest

from tests.support.model_server import Failure, ModelServer
from ygg.errors import Refusal
from ygg.models import chat
from ygg.system.home import Home
from ygg.system.settings import Settings

SCHEMA = {"type": "object"}


@pytest.fixture(params=["ollama", "openai"])
def server(request):
    with ModelServer(request.param, {"ok": True}) as running:
        yield running


def ask(server, **settings):
    chosen = Settings(Home(), {"distill_url": server.url, **settings})
    return chat.ChatModel(chosen).ask_json("be brief", "café?", SCHEMA)


def test_the_dialect_is_detected_and_the_settings_reach_the_server(server):
    assert ask(server, distill_num_ctx="4096", distill_ttl="30", distill_reasoning="off") == {
        "ok": True
    }
    (sent,) = server.requests
    assert [message["content"] for message in sent["messages"]] == ["be brief", "café?"]
    if server.dialect == "ollama":
        assert (sent["format"], sent["think"], sent["keep_alive"]) == (SCHEMA, False, 30)
        assert sent["options"]["num_ctx"] == 4096
    else:
        assert sent["response_format"]["json_schema"]["schema"] == SCHEMA
        assert sent["reasoning_effort"] == "none"


@pytest.mark.parametrize("ending", ["/", "/v1", "/v1/", "/v1/chat/completions"])
def test_the_url_may_be_pasted_as_a_server_prints_it(ending):
    with ModelServer("openai", [1]) as server:
        assert ask(server, distill_url=server.url + ending) == [1]


def test_options_that_a_server_refuses_are_left_out(server):
    server.unknown_options = {"think", "reasoning_effort", "response_format"}
    assert ask(server, distill_reasoning="on") == {"ok": True}


@pytest.mark.parametrize(
    "text",
    ['<think>{"ok": 0}</think>{"ok": 1}', 'See [this]:\n```json\n{"ok": 1}\n```\nAnything else?'],
)
def test_json_is_found_inside_talk(server, text):
    server.answer = text
    assert ask(server) == {"ok": 1}


def test_each_failure_names_its_cause(server):
    server.answer = "I am a teapot"
    with pytest.raises(chat.BadAnswer, match="did not answer in JSON"):
        ask(server)
    server.answer, server.finish_reason = '{"a": [1], "b": "cu', "length"
    with pytest.raises(chat.BadAnswer, match="ran out of room"):
        ask(server)
    server.answer = Failure(500, "cannot handle café?")
    with pytest.raises(chat.BadAnswer, match="cannot handle") as raised:
        ask(server)
    assert "café" not in raised.value.cause
    assert "café" not in raised.value.loggable
    with pytest.raises(chat.Unavailable, match="other"):
        ask(server, bg_model="other")
    with pytest.raises(Refusal, match="distill_url"):
        ask(server, distill_url="http://127.0.0.1:port")


def test_the_key_is_sent(server):
    server.key = "sesame"
    with pytest.raises(chat.Unavailable, match="distill_api_key"):
        ask(server)
    assert ask(server, distill_api_key="sesame") == {"ok": True}


def test_a_server_that_is_silent_or_gone():
    released = threading.Event()
    with ModelServer("ollama", lambda _: released.wait()) as server:
        with pytest.raises(chat.BadAnswer, match="no answer in 1 s"):
            ask(server, distill_timeout="1")
        released.set()
    with pytest.raises(chat.Unavailable, match="no model server answers"):
        ask(server)
