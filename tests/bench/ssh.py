"""A link over ssh on loopback against a direct one: python -m tests.bench.ssh [MEMORIES]

The two take turns, so that a busy machine slows both alike. A first sync includes the pairing,
and over ssh the login too. Both daemons are running before it.
"""

import os
import statistics
import sys
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest

from tests.bench.harness import elapsed_ms
from tests.bench.spaces import push
from tests.bench.upstream_driver import corpus
from tests.support.machine import Machine
from tests.support.ssh import install, ssh_server
from ygg.domain.keys import new_key

FIRST_SYNCS = 5
PUSHES = 200


def unlinked_pair(stack, folder, memories):
    laptop, server = (Machine(folder / name) for name in ("laptop", "server"))
    with laptop.client.in_process() as context, context.store.write() as transaction:
        transaction.add(
            context.change(new_key("shared"), {"content": text, "project": project})
            for project, text in memories
        )
    for machine in (laptop, server):
        stack.callback(machine.close)
        machine.start()
    return laptop, server


def over_ssh(laptop, _server):
    assert laptop.client.link_via(ssh="server")["in_sync"]


def one_round(scratch, number, memories):
    """Milliseconds of the first sync and of each push: direct, then over ssh."""
    with ExitStack() as stack:
        pairs = [unlinked_pair(stack, scratch / f"{number}-{way}", memories) for way in range(2)]
        install(scratch / "sshd" / "bin", pairs[1][1])
        ways = zip((Machine.link, over_ssh), pairs, strict=True)
        firsts = [elapsed_ms(partial(link, *pair)) for link, pair in ways]
        assert all(
            server.client.post("/status")["memories"] == len(memories) for _, server in pairs
        )
        pushes = [
            [elapsed_ms(partial(push, *pair, project, f"again {text}")) for pair in pairs]
            for project, text in memories[: PUSHES // FIRST_SYNCS]
        ]
    return firsts, pushes


def main(count=10_000):
    os.environ.update(YGG_PORT="0", YGG_SYNC_PORT="0", YGG_SYNC_HOST="127.0.0.1")
    memories = list(corpus(count))
    with (
        tempfile.TemporaryDirectory() as scratch,
        pytest.MonkeyPatch.context() as patch,
        ssh_server(Path(scratch), patch),
    ):
        rounds = [one_round(Path(scratch), number, memories) for number in range(FIRST_SYNCS)]
    for name, times in (
        ("First sync", [firsts for firsts, _ in rounds]),
        ("Push", [each for _, pushes in rounds for each in pushes]),
    ):
        direct, ssh = map(statistics.median, zip(*times, strict=True))
        print(f"{name}: {direct:.1f} ms direct, {ssh:.1f} ms over ssh: {ssh / direct:.2f}x")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
