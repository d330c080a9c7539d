"""The manual's examples, with a real daemon and a mock model."""

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import ThreadingHTTPServer

import pytest

from tests.agents.real import model
from tests.support.frameworks import example


@pytest.fixture
def mock_model(tmp_path, monkeypatch):
    """The folder from which it takes its calls."""
    monkeypatch.setattr(sys, "argv", ["model.py", str(tmp_path)])
    with ThreadingHTTPServer(("127.0.0.1", 0), model.Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
        monkeypatch.delenv("ANTHROPIC_AUTH_TOKEN", raising=False)
        monkeypatch.setenv("no_proxy", "*")
        yield tmp_path
        server.shutdown()


def test_the_examples_run_and_many_writers_share_a_file(
    new_machine, mock_model, new_store, new_tool, monkeypatch, capsys
):
    machine = new_machine("desktop")
    monkeypatch.setenv("YGG_HOME", str(machine.home))
    exec(example("LangGraph"), {"__name__": __name__})
    assert capsys.readouterr().out == "{'content': 'Ada is allergic to peanuts'}\n"

    path = "/memories/ada.md"
    commands = [
        {"command": "create", "path": path, "file_text": "No peanuts\n"},
        {"command": "view", "path": "/elsewhere"},
        {"command": "view", "path": path},
    ]
    calls = [{"name": "memory", "arguments": each} for each in commands]
    (mock_model / "calls.json").write_text(json.dumps(calls))
    exec(example("Anthropic's memory tool"), {"__name__": __name__})
    assert capsys.readouterr().out == f"{model.ANSWER}\n"
    requests = (mock_model / "requests.jsonl").read_text().splitlines()
    results = [json.loads(each)["messages"][-1]["content"][0] for each in requests[1:]]
    assert [each.get("is_error", False) for each in results] == [False, True, False]
    assert "1\tNo peanuts" in results[2]["content"]
    found = machine.client.recall("peanuts")
    assert {(hit["project"], hit["host"]) for hit in found} == {
        ("support-bot", "langgraph"),
        ("support-bot", "anthropic"),
    }

    def insert(number):
        new_tool("support-bot", None)("insert", path=path, insert_line=0, insert_text=str(number))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(insert, range(12)))
    [file] = machine.rest("GET", f"/get_all?subject={path}")[1]["data"]
    assert set(file["content"].splitlines()) == {"No peanuts", *map(str, range(12))}
    with pytest.raises(ValueError, match="Unicode"):
        new_store(client=None).put(("a",), "k", {"a": "\ud800"})
