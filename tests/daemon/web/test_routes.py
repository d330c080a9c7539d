import aiohttp
import pytest

from tests.support.browser import ticket_url
from ygg.daemon.web.routes import LOCKED_CODE


def post(machine, path, body=None, key="", **headers):
    sent = {"Authorization": "", "Origin": machine.url, "X-Ygg-Key": key} | headers
    return machine.rest("POST", path, body or {}, sent)


def new_key(machine, **visitor):
    ticket = ticket_url(machine.client, **visitor).partition("#ticket=")[2]
    return post(machine, "/ui/unlock", {"ticket": ticket})[1]["data"]["key"]


def test_only_the_pages_own_origin_with_its_own_key_gets_an_answer(machine):
    machine.save("the kiln fires at noon")
    key, token = new_key(machine), machine.client.home.token()
    status, reply = post(machine, "/ui/call/memories", key=key)
    assert (status, reply["data"]["total"]) == (200, 1)

    for wrong in ("", "é", key[:-1], token):
        assert post(machine, "/ui/call/memories", key=wrong)[0] == 401
    assert machine.rest("POST", "/ui/call/memories", {}, {"X-Ygg-Key": key})[0] == 403
    for path in ("/ui/call/memories", "/ui/unlock", "/ui/lock"):
        for origin in ("http://127.0.0.1:1", "http://127.0.0.1", "null", "http://shop.test"):
            assert post(machine, path, key=key, Origin=origin)[0] == 403
        assert post(machine, path, key=key, Host="shop.test", Origin="http://shop.test")[0] == 403
    tunnel = {"Host": "localhost:8000", "Origin": "http://localhost:8000"}
    assert post(machine, "/ui/call/memories", key=key, **tunnel)[0] == 200

    for path in ("/ui/ticket", "/op/list_memories", "/shutdown"):
        assert post(machine, path, key=key, Authorization=f"Bearer {key}")[0] == 401
    for beyond in (
        "reset",
        "reindex",
        "merge_projects",
        "erase_space",
        "set_vault",
        "backup",
        "new_token",
    ):
        assert post(machine, f"/ui/call/{beyond}", {"all": True}, key)[0] == 404
    # It names no command to run, and no place to send the store to or to read from.
    stick = machine.home.with_name("stick.git")
    post(machine, "/ui/call/sync_all", {"repo": str(stick), "init": True}, key)
    assert post(machine, "/ui/call/sync_bundle", {"location": str(stick)}, key)[0] == 400
    assert not stick.exists()
    exported = machine.client.export(stick.with_suffix(".jsonl"))["path"]
    assert post(machine, "/ui/call/restorable", {"source": exported}, key)[0] == 400
    assert "not a pairing code" in post(machine, "/ui/call/join", {"command": "x"}, key)[1]["error"]
    for bad in ({"limit": 0}, {"offset": -1}, {"query": 5}):
        assert post(machine, "/ui/call/memories", bad, key)[0] == 400
    assert post(machine, "/ui/call/edit", {"operation": "reset"}, key)[0] == 400

    assert post(machine, "/ui/call/change_many", {"action": "delete", "all": True}, key)[0] == 400

    machine.fill(501)
    post(machine, "/ui/call/move", {"project": "shop", "space": "local"}, key)
    assert post(machine, "/ui/call/moved", key=key)[1]["data"] == [500, 502]

    elsewhere = new_key(machine, namespace="work")
    assert post(machine, "/ui/call/memories", key=elsewhere)[1]["data"]["total"] == 0
    post(machine, "/ui/lock", key=key)
    assert post(machine, "/ui/call/memories", key=key)[0] == 401


async def test_files_and_replies_carry_the_policy_and_are_never_cached(machine):
    async with aiohttp.ClientSession(machine.url) as http:
        for method, path, status, content_type in [
            ("GET", "/", 200, "text/html"),
            ("GET", "/ui/static/js/main.js", 200, "text/javascript"),
            ("GET", "/ui/static/js/absent.js", 404, "application/json"),
            ("GET", "/ui/static/..%2Froutes.py", 401, "application/json"),
            ("POST", "/ui/call/memories", 403, "application/json"),
        ]:
            async with http.request(method, path) as response:
                assert (response.status, response.content_type) == (status, content_type)
                assert response.headers["Cache-Control"] == "no-store"
                assert "Set-Cookie" not in response.headers
                policy = response.headers["Content-Security-Policy"]
                assert "default-src 'none'" in policy
                assert "frame-ancestors 'none'" in policy
                assert "unsafe" not in policy


async def test_news_needs_the_key_and_holds_no_text(machine):
    key = new_key(machine)
    async with aiohttp.ClientSession(machine.url) as http:
        with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
            await http.ws_connect("/ui/live", origin="http://127.0.0.1:1")
        async with http.ws_connect("/ui/live", origin=machine.url) as stranger:
            await stranger.send_str("wrong")
            assert (await stranger.receive()).data == LOCKED_CODE
        async with http.ws_connect("/ui/live", origin=machine.url) as socket:
            await socket.send_str(key)
            assert await socket.receive_json() == {"changed": False, "peers": []}
            machine.save("the kiln fires at noon")
            assert await socket.receive_json() == {"changed": True, "peers": []}
            post(machine, "/ui/lock", key=key)
            assert (await socket.receive()).data == LOCKED_CODE
