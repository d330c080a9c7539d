"""The official SDK as the client, on each transport and with each handshake."""

import json
import os

import httpx2
import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.support.agents import gateway, request, tool_call
from tests.support.machine import PATIENCE_S, YGG
from ygg.agents.mcp import protocol

HANDSHAKES = {"auto": "2026-07-28", "legacy": "2025-11-25"}
READS = {"ygg_health", "ygg_recall", "ygg_search", "ygg_bootstrap", "ygg_get"}
WRITES = {"ygg_remember", "ygg_update", "ygg_materialize"}


async def converse(server, mode):
    async with Client(server, mode=mode) as client:

        async def call(tool, *, failed=False, **arguments):
            result = await client.call_tool(tool, arguments)
            assert result.is_error is failed, result
            return result.content[0].text

        assert client.protocol_version == HANDSHAKES[mode]
        assert client.server_info.name == "yggdrasil"
        assert "ygg_recall" in client.instructions
        tools = (await client.list_tools()).tools
        assert {tool.name for tool in tools} == READS | WRITES
        assert {tool.name for tool in tools if tool.annotations.read_only_hint} == READS

        word = "w" + os.urandom(4).hex()
        saved = json.loads((await call("ygg_remember", content=f"{word} 窑")).splitlines()[0])
        assert saved["project"] == "shop"
        await call("ygg_update", id=saved["id"], content=f"{word} 窑 is hot", pinned=True)
        for tool in ("ygg_recall", "ygg_search", "ygg_bootstrap"):
            assert f"{word} 窑 is hot" in await call(tool, query=word)
        listed = await client.call_tool("ygg_recall", {"query": word, "json": True})
        assert listed.structured_content == {"hits": json.loads(listed.content[0].text)}
        assert len(json.loads(await call("ygg_get", id=saved["id"]))["history"]) == 2
        assert json.loads(await call("ygg_health"))["status"] == "ok"
        with pytest.raises(MCPError, match="there is no tool"):
            await call("ygg_delete")
        assert "no memory has the id" in await call("ygg_get", id="loc_0", failed=True)


async def converse_over_http(url, token):
    headers = {"Authorization": f"Bearer {token}"}
    for mode in HANDSHAKES:
        async with httpx2.AsyncClient(headers=headers, trust_env=False, timeout=PATIENCE_S) as http:
            await converse(streamable_http_client(url, http_client=http), mode)


def post(url, token, message, **headers):
    sent = {name.replace("_", "-"): value for name, value in headers.items()}
    sent["Authorization"] = f"Bearer {token}"
    return httpx2.post(url, json=message, headers=sent, trust_env=False, timeout=PATIENCE_S)


def check_the_door(url, token):
    ping = request("ping")
    assert post(url, token, ping).status_code == 200
    assert post(url, token, {"jsonrpc": "2.0", "method": "notifications/x"}).status_code == 202
    assert post(url, "wrong", ping).status_code == 401
    assert post(url, token, ping, Host="elsewhere.example").status_code == 403
    assert post(url, token, ping, Origin="https://elsewhere.example").status_code == 403
    assert post(url, token, ping, MCP_Protocol_Version="1999-01-01").status_code == 400

    call = tool_call("ygg_health")
    call["params"]["_meta"] = {protocol.VERSION_KEY: "2026-07-28"}
    routed = {"MCP_Protocol_Version": "2026-07-28", "Mcp_Method": "tools/call"}
    reply = post(url, token, call, **routed, Mcp_Name="ygg_get").json()
    assert reply["error"]["code"] == protocol.HEADER_MISMATCH


async def test_stdio(machine):
    server = StdioServerParameters(command=YGG[0], args=[*YGG[1:], "mcp"], env=machine.env)
    for mode in HANDSHAKES:
        await converse(server, mode)


async def test_the_daemon_s_http(machine):
    url, token = f"{machine.url}/mcp?project=shop", machine.client.home.token()
    await converse_over_http(url, token)
    check_the_door(url, token)


async def test_mcp_http(machine):
    env = machine.env | {"YGG_MCP_TOKEN": "own"}
    with gateway(env, "--allow-host", "Proxy.example:8443") as url:
        await converse_over_http(url, "own")
        check_the_door(url, "own")
        assert post(url, "own", request("ping"), Host="proxy.example").status_code == 200
        assert post(url.replace("/mcp", "/op/delete"), "own", {}).status_code == 404
