"""Making, using and revoking named tokens."""

import httpx2

from tests.support.agents import gateway, request, text_of, tool_call
from tests.support.machine import PATIENCE_S
from tests.support.stores import files_holding
from ygg.agents.mcp.protocol import ToolCall
from ygg.agents.mcp.relay import Holder, relay_with_token
from ygg.store import tokens
from ygg.system.home import Home


def test_the_verbs(ygg):
    plain = ygg("token").out
    made = ygg.json("token", "new", "ci", "--project", "shop", "--read-only")
    assert made.keys() == {"name", "token"}
    assert ygg("token").out == plain
    assert ygg.json("token") == {"token": plain.strip()}
    assert not files_holding(ygg.home, made["token"])
    assert "seems to hold a secret" in ygg("remember", f"Use {made['token']}", code=2).err
    assert ygg("token", "list").out.startswith("ci\treads the project shop\t")
    for arguments, why in {
        ("CI",): "already",
        ("a b",): "one word",
        ("x", "--space", "nowhere"): "no space",
        ("x", "--space", ""): "is empty",
        ("x", "--project", ""): "is empty",
        ("x", "--space", "local"): "--project",
        ("x", "--space", "local", "--project", "shop"): "not in that space",
    }.items():
        assert why in ygg("token", "new", *arguments, code=2).err
    assert ygg("token", "revoke", "ci").out == "revoked ci\n"
    assert "no token of that name" in ygg("token", "revoke", "ci", code=2).err
    assert ygg.json("token", "list") == []


def test_a_call_that_was_let_in_does_not_outlast_the_revocation(ygg):
    holder = Holder(tokens.holding(Home(), ygg.json("token", "new", "ci")["token"]).id, False)
    ygg("token", "revoke", "ci")
    ygg("token", "new", "ci")
    reply = relay_with_token(ToolCall(1, "ygg_health", {}, False), "", holder)
    assert text_of(reply, failed=True) == "this token was revoked"


def test_a_damaged_file_opens_nothing_and_is_not_overwritten(ygg):
    secret = ygg.json("token", "new", "ci")["token"]
    Home().named_tokens.write_text("[{")
    assert tokens.holding(Home(), secret) is None
    assert "is damaged" in ygg("token", "new", "other", code=1).err


def test_a_token_opens_mcp_and_nothing_else_until_it_is_revoked(machine):
    machine.save("The kiln is hot")
    machine.save("The kiln is cold", project="blog")
    secret = machine.client.new_token("ci", project="shop", read_only=True)["token"]
    headers = {"Authorization": f"Bearer {secret}"}
    with (
        gateway(machine.env) as own_port,
        httpx2.Client(headers=headers, trust_env=False, timeout=PATIENCE_S) as http,
    ):
        urls = f"{machine.url}/mcp", own_port
        for url in urls:
            found = text_of(http.post(url, json=tool_call("ygg_recall", query="kiln")).json())
            assert "is hot" in found
            assert "is cold" not in found
            reply = http.post(url, json=tool_call("ygg_remember", content="More")).json()
            assert "only reads" in text_of(reply, failed=True)
            listed = http.post(url, json=request("tools/list")).json()["result"]["tools"]
            assert {tool["annotations"]["readOnlyHint"] for tool in listed} == {True}
            assert http.post(url, json=[request("ping")] * 101).status_code == 400
        for path in "/op/list /op/tokens /search /status /command /hook /ui/ticket /link".split():
            assert http.post(machine.url + path, json={}).status_code == 401, path
        machine.client.revoke_token("ci")
        for url in urls:  # On the connections that are still open.
            assert http.post(url, json=request("ping")).status_code == 401
