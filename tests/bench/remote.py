"""A recall over HTTP with each kind of token: python -m tests.bench.remote"""

import asyncio
import random
import statistics
import tempfile
import time
from pathlib import Path

import httpx2

from tests.support.agents import gateway, text_of, tool_call
from tests.support.machine import Machine
from tests.support.remote import TlsProxy, Visitor

MEMORIES, ROUNDS = 10_000, 300


async def measure(machine, own_port, proxy):
    plain = machine.client.home.token()
    named = machine.client.new_token("bench", space="shared")["token"]
    async with httpx2.AsyncClient(base_url=proxy.url, verify=proxy.trust, trust_env=False) as http:
        visitor = Visitor(http)
        machine.client.approve_client(await visitor.begin(), space="shared")
        signed_in = (await visitor.exchange(await visitor.collect()))["access_token"]
        ways = {
            "the daemon, plain token": (f"{machine.url}/mcp", plain),
            "the daemon, named token": (f"{machine.url}/mcp", named),
            "mcp-http, plain token": (own_port, plain),
            "mcp-http, named token": (own_port, named),
            "OAuth, through the TLS proxy": (f"{proxy.url}/mcp", signed_in),
        }
        times = {name: [] for name in ways}
        for _ in range(ROUNDS):  # In turn, so that a busy moment slows all alike.
            call = tool_call("ygg_recall", query=f"kiln note {random.randrange(MEMORIES)}")
            for name, (url, token) in random.sample(list(ways.items()), len(ways)):
                headers, start = {"Authorization": f"Bearer {token}"}, time.perf_counter()
                reply = await http.post(url, json=call, headers=headers)
                times[name].append((time.perf_counter() - start) * 1000)
                assert "about the kiln" in text_of(reply.json())
    for name, each in times.items():
        print(f"{name}: {statistics.median(each):.1f} ms")


def main():
    with tempfile.TemporaryDirectory() as scratch:
        machine = Machine(Path(scratch, "home"), env={"YGG_PORT": "0", "HOME": scratch})
        machine.fill(MEMORIES)
        try:
            with (
                TlsProxy(Path(scratch)).running() as proxy,
                gateway(machine.start().env) as own_port,
                gateway(machine.env, "--public-url", proxy.url) as proxy.target,
            ):
                asyncio.run(measure(machine, own_port, proxy))
        finally:
            machine.close()


if __name__ == "__main__":
    main()
