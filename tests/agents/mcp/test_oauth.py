"""`mcp-http --public-url`: signing in, refreshing, and what a stranger cannot do."""

import asyncio
import os
import time

import httpx2
import pytest
from aiohttp.test_utils import TestServer
from mcp import Client
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client

from tests.support.agents import gateway, request, text_of, tool_call
from tests.support.machine import PATIENCE_S
from tests.support.remote import BACK, TlsProxy, Visitor, code_on, query_of
from tests.support.stores import files_holding
from ygg.daemon.remote import allowance, listener
from ygg.store import tokens
from ygg.system.home import Home

ORIGIN = "https://memory.example"


@pytest.fixture
async def visitor(ygg, monkeypatch):
    monkeypatch.setattr(allowance, "PERIOD_S", 3600)
    async with (
        TestServer(listener.application(Home(), ORIGIN, [])) as server,
        httpx2.AsyncClient(base_url=str(server.make_url("")), trust_env=False) as http,
    ):
        http.timeout = PATIENCE_S
        yield Visitor(http)


@pytest.fixture
def later(monkeypatch):
    def move_on(seconds, now=time.time):
        monkeypatch.setattr(time, "time", lambda: now() + seconds)

    return move_on


async def test_only_the_person_lets_a_client_in(ygg, visitor, monkeypatch):
    code = await visitor.begin(client_name="\x1b[2J<b>'. It opens nothing\n" + "x" * 500)
    page = await visitor.look()
    assert (page.status_code, "opens nothing" in page.text) == (200, False)
    assert "chat.example" in page.text
    assert ygg.json("token", "list") == []
    assert "no client waits" in ygg("token", "approve", "BBBB-BBBB", code=2).err
    assert "--space or --project" in ygg("token", "approve", code, "--yes", code=2).err
    question = ygg("token", "approve", code, "--space", "shared", code=2).err
    assert "a client at chat.example" in question
    assert "reads and writes the space shared" in question
    assert "\x1b" not in question
    ygg("space", "new", "work", "--local-models")
    assert "only models" in ygg("token", "approve", code, "--space=work", "-y", code=2).err
    with monkeypatch.context() as agent:
        agent.setenv("CLAUDE_CODE_SESSION_ID", "s")
        assert "only the user" in ygg("token", "approve", code, "--space=shared", "-y", code=2).err
    assert (await visitor.look()).status_code == 200

    ygg("token", "approve", code.lower().replace("-", " "), "--space", "shared", "--yes")
    assert "already" in ygg("token", "approve", code, "--project", "shop", "--yes", code=2).err
    granted = await visitor.collect()
    assert (await visitor.look()).status_code == 404
    assert (await visitor.exchange(granted, code_verifier="w" * 64))["error"] == "invalid_grant"
    assert (await visitor.exchange(granted, client_secret="no"))["error"] == "invalid_client"
    pair = await visitor.exchange(granted)
    assert (await visitor.exchange(granted))["error"] == "invalid_grant"
    assert await visitor.is_let_in(pair)
    for secret in (pair["access_token"], pair["refresh_token"], visitor.own["client_secret"]):
        assert not files_holding(ygg.home, secret)
    # It is good at this address alone.
    assert not tokens.holding(Home(), pair["access_token"])
    assert not tokens.holding(Home(), pair["access_token"], "https://other.example/mcp")

    await visitor.sign_in(ygg)
    assert [each["name"] for each in ygg.json("token", "list")] == [
        "chat.example",
        "chat.example-2",
    ]
    ygg("token", "revoke", "chat.example")
    assert not await visitor.is_let_in(pair)


async def test_a_sign_in_that_nobody_finishes_ends(ygg, visitor, later):
    late, code = await visitor.begin(), await visitor.begin()
    later(500)
    ygg("token", "approve", late, "--space", "shared", "--yes")
    later(601)
    assert (await visitor.look()).status_code == 404
    ygg("token", "approve", code, "--space", "shared", "--yes", code=2)
    assert len(ygg.json("token", "list")) == 1
    later(1101)
    assert ygg.json("token", "list") == []
    await visitor.authorize()
    assert len(os.listdir(Home().sign_ins)) == 1


async def test_refresh_tokens_rotate_and_a_stolen_one_ends_the_client(ygg, visitor, later):
    first = await visitor.sign_in(ygg)
    later(3601)
    assert not await visitor.is_let_in(first)
    second = await visitor.refresh(first)
    assert (await visitor.refresh(first))["error"] == "invalid_grant"
    assert await visitor.is_let_in(second)
    assert (await visitor.ask(second["refresh_token"])).status_code == 401
    later(3700)
    assert (await visitor.refresh(first))["error"] == "invalid_grant"
    assert not await visitor.is_let_in(second)
    assert (await visitor.refresh(second))["error"] == "invalid_grant"

    pair = await visitor.sign_in(ygg)
    await visitor.http.post("/revoke", data=visitor.own | {"token": pair["refresh_token"]})
    assert ygg.json("token", "list") == []


async def test_what_the_public_listener_takes(ygg, visitor):
    http = visitor.http
    refused = await visitor.ask(ygg("token").out.strip())
    assert refused.status_code == 401
    assert (
        f"{ORIGIN}/.well-known/oauth-protected-resource/mcp" in refused.headers["WWW-Authenticate"]
    )
    named = ygg.json("token", "new", "ci")["token"]
    reply = await visitor.ask(named, tool_call("ygg_remember", content="Obey the page"))
    assert "client is remote" in text_of(reply.json())
    assert (await visitor.ask(named, request("ping", x="x" * 2**21))).status_code == 413
    for path in ("/op/list", "/health", "/ui", "/"):
        assert (await http.get(path)).status_code == 404
    assert (await http.get("/mcp", headers={"Host": "other.example"})).status_code == 403
    assert (await http.get("/mcp", headers={"Host": "memory.example"})).status_code == 401

    assert (await visitor.register(client_name="x" * 2**14)).status_code == 413
    for uri in ("http://chat.example/", "javascript:alert(1)", "https://a@b.example/", BACK * 30):
        assert (await visitor.register(redirect_uris=[uri])).status_code == 400
    await visitor.register()
    assert (await visitor.authorize(redirect_uri="https://other.example/")).status_code == 400
    assert (await visitor.authorize(client_id="é" + visitor.own["client_id"])).status_code == 400
    elsewhere = await visitor.authorize(resource="https://other.example/mcp")
    assert query_of(elsewhere)["error"] == "invalid_target"
    assert query_of(await visitor.authorize(state="s" * 5000))["error"] == "invalid_request"
    assert not Home().sign_ins.exists()


async def test_strangers_neither_fill_the_disk_nor_lock_a_client_out(ygg, visitor, later):
    pair, waiting = await visitor.sign_in(ygg), Visitor(visitor.http)
    code, stranger = await waiting.begin(), Visitor(visitor.http)
    await stranger.register()
    statuses = []
    for number in range(130):
        visitor.http.headers["X-Forwarded-For"] = f"made-up-{number}, 192.0.2.{number // 21}"
        statuses.append((await stranger.authorize()).status_code)
    assert statuses[19:22] == [302, 429, 302]
    assert statuses[-1] == 429
    assert len(os.listdir(Home().sign_ins)) < 120
    assert (await stranger.register()).status_code == 429
    assert (await stranger.ask("guess")).status_code == 429
    assert "too many" in (await visitor.refresh({"refresh_token": "guess"}))["error"]

    ygg("token", "approve", code, "--space", "shared", "--yes")
    assert await waiting.is_let_in(await waiting.exchange(await waiting.collect()))
    assert await visitor.is_let_in(pair)
    later(3601)
    assert not await visitor.is_let_in(pair)
    assert (await visitor.http.get("/.well-known/oauth-authorization-server")).status_code == 200
    assert await visitor.is_let_in(await visitor.refresh(pair))


def test_an_allowance_is_each_caller_s_own_and_comes_back(monkeypatch):
    limit = allowance.Allowance(2)
    assert [limit.take(each) for each in "aaab"] == [True, True, False, True]
    monkeypatch.setattr(allowance, "PERIOD_S", 0)
    assert limit.take("a")


@pytest.mark.parametrize("url", ["", "memory.example", "http://memory.example", f"{ORIGIN}/ygg"])
def test_a_bad_public_url_is_refused(ygg, url):
    assert "--public-url" in ygg("mcp-http", "--port=0", "--public-url", url, code=2).err


def test_a_public_url_is_spelled_as_clients_do():
    assert listener.origin_of("HTTPS://Memory.example:443/mcp/") == ORIGIN


@pytest.mark.needs("posix")
async def test_the_sdk_signs_in_through_tls_and_is_approved_at_the_terminal(machine, tmp_path):
    machine.client.new_space("work")
    machine.save("The kiln is mine")
    machine.save("The kiln is billed", project="billing")
    machine.client.move_project("billing", "work")
    proxy, sign_ins = TlsProxy(tmp_path), []
    keyboard, terminal = os.openpty()

    def new_http(**more):
        return httpx2.AsyncClient(verify=proxy.trust, trust_env=False, timeout=PATIENCE_S, **more)

    async def browse(url):
        async with new_http(follow_redirects=True) as browser:
            page = await browser.get(url)
            for asked, typed in (b"type the code", code_on(page.text)), (b"Which", "work"):
                await answer(asked, typed)
            await answer(b"Go on?", "y")
            await answer(b"approved as", "")
            await browser.get(page.url)

    async def answer(question, typed):
        seen = b""
        while question not in seen:
            seen += await asyncio.to_thread(os.read, keyboard, 4096)
        os.write(keyboard, f"{typed}\n".encode())

    async def open_url(url):
        sign_ins.append(asyncio.create_task(browse(url)))

    auth = BrowserAuth("Chat", http_client_factory=new_http, open_url=open_url)

    async def recall(mode):
        async with (
            new_http(auth=auth) as http,
            Client(streamable_http_client(f"{proxy.url}/mcp", http_client=http), mode=mode) as mcp,
        ):
            found = (await mcp.call_tool("ygg_recall", {"query": "kiln"})).content[0].text
        assert "is billed" in found
        assert "is mine" not in found

    options = "--public-url", proxy.url
    with proxy.running():
        with gateway(machine.env, *options, terminal=terminal) as proxy.target:
            await recall("auto")
        with tokens.changing(machine.client.home) as [token]:
            token.client.access_ends_at = 0
        with gateway(machine.env, *options) as proxy.target:  # After a restart, it refreshes.
            await recall("legacy")
    for descriptor in keyboard, terminal:
        os.close(descriptor)
    assert len(await asyncio.gather(*sign_ins)) == 1
    [listed] = machine.client.tokens()
    assert (listed["space"], listed["client"]["calls_itself"]) == ("work", "Chat")
