"""`ygg mcp` as a real process."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support import mounts
from tests.support.agents import StdioServer, request, tool_call
from ygg.agents.mcp import protocol


@pytest.fixture
def stopped(new_machine):
    return new_machine("laptop", start=False)


def test_junk_gets_an_error_and_the_server_goes_on(stopped):
    with StdioServer(stopped.env) as server:
        for junk, code in [
            (b"\xff not json", protocol.PARSE_ERROR),
            (b"[" * 100_000, protocol.PARSE_ERROR),
            (b"x" * 17 * 1024 * 1024, protocol.INVALID_REQUEST),
            (b"[]", protocol.INVALID_REQUEST),
            ({"id": {}, "method": "ping"}, protocol.INVALID_REQUEST),
            (request("resources/list"), protocol.METHOD_NOT_FOUND),
            (request("tools/call"), protocol.INVALID_PARAMS),
            (request("tools/call", name="ygg_get", arguments=[1]), protocol.INVALID_PARAMS),
            (tool_call("ygg_delete"), protocol.INVALID_PARAMS),
        ]:
            assert server.ask(junk)["error"]["code"] == code
        assert "ygg_recall" in server.ask(tool_call("ygg_delete"))["error"]["message"]
        server.send({"jsonrpc": "2.0", "method": "notifications/cancelled"})
        server.send(b"")
        ping = b"\xef\xbb\xbf" + json.dumps(request("ping", id=0)).encode() + b"\r"
        assert server.ask(ping) == {"jsonrpc": "2.0", "id": 0, "result": {}}
        batch = [request("ping", id="a"), {"method": "notifications/x"}, request("ping", id="b")]
        assert [reply["id"] for reply in server.ask(batch)] == ["a", "b"]


@pytest.mark.parametrize(("asked", "agreed"), [("2024-11-05", "2024-11-05"), ([], "2025-11-25")])
def test_initialize_agrees_on_a_version(asked, agreed):
    reply = protocol.handle(request("initialize", protocolVersion=asked))
    assert reply["result"]["protocolVersion"] == agreed


def test_it_outlives_the_daemon_and_loads_the_store_only_without_one(machine):
    with StdioServer(machine.env) as server:
        server.call("ygg_remember", content="Saved through the daemon")
        if sys.platform == "linux":
            assert "sqlite" not in Path(f"/proc/{server.process.pid}/maps").read_text()
        machine.kill()
        server.call("ygg_remember", content="Saved with no daemon")
        assert "blank" in server.call("ygg_remember", content=" ", failed=True)
        machine.start()
        assert server.call("ygg_recall", query="saved").count("Saved") == 2


def test_servers_that_start_at_once_share_one_daemon_and_lose_no_write(stopped):
    def save(pair):
        for number in range(10):
            pair[1].call("ygg_remember", content=f"note {number} of server {pair[0]}")

    with ExitStack() as stack, ThreadPoolExecutor(4) as pool:
        env = stopped.env | {"YGG_AUTOSTART": "on"}
        list(pool.map(save, enumerate([stack.enter_context(StdioServer(env)) for _ in range(4)])))
    assert len(stopped.texts()) == 40
    assert stopped.log().count("listening on") == 1
    assert not list(Path.cwd().iterdir())


def test_in_a_sandbox_it_recalls_and_says_that_it_cannot_save(stopped):
    stopped.save("The kiln is hot")
    with StdioServer(stopped.env, mounts.read_only(stopped.home, offline=True)) as server:
        assert "The kiln is hot" in server.call("ygg_recall", query="kiln")
        assert "read-only" in server.call("ygg_remember", content="More", failed=True)


def test_an_editor_s_open_folder_is_the_project(machine, tmp_path):
    def project_with(*folders, notice):
        asked = server.ask({"jsonrpc": "2.0", "method": f"notifications/{notice}"})
        roots = [{"uri": folder.as_uri()} for folder in folders]
        server.send({"jsonrpc": "2.0", "id": asked["id"], "result": {"roots": roots}})
        return json.loads(server.call("ygg_health"))["project"]

    opened = tmp_path / "my studio"
    opened.mkdir()
    with StdioServer(machine.env) as server:
        server.ask(request("initialize", capabilities={"roots": {}}))
        assert project_with(opened, notice="initialized") == "my studio"
        assert project_with(opened, Path.cwd(), notice="roots/list_changed") == "shop"
        assert project_with(tmp_path, notice="roots/list_changed") == tmp_path.name
