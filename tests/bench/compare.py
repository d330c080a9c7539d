"""ygg and yggdrasil-memory on the same work, taking turns: python -m tests.bench.compare"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from tests.bench import harness
from tests.bench.harness import Traffic, elapsed_ms, median_of
from tests.bench.nodes import ReferenceNode, YggNode, queries
from tests.bench.upstream_driver import corpus

_WRITES = 40
_READS = 100
_PROCESSES = 15
_QUIET_S = 1.0
_IDLE_S = 4.0
_MB_PER_MIB = 2**20 / 1e6
_GIT_IDENTITY = {
    "GIT_AUTHOR_NAME": "bench",
    "GIT_COMMITTER_NAME": "bench",
    "EMAIL": "b@example.org",
}


def link_figures(a, b, traffic, memories):
    def first_sync():
        b.link(a)
        b.reconcile()

    def write_and_see(text):
        start = time.perf_counter()
        key = a.remember(text)
        saves.append((time.perf_counter() - start) * 1000)
        while b.get(key) is None:
            time.sleep(0.0002)

    before, saves = traffic.total(), []
    yield "First sync, ms", elapsed_ms(first_sync)
    assert b.count() == memories
    yield "First sync, KB", (traffic.total() - before) / 1000
    time.sleep(_QUIET_S)
    yield "Reconcile, no difference, KB", traffic.during(b.reconcile) / 1000

    def one_difference():
        a.bulk_load(1, seed=2)
        b.reconcile()

    yield "Reconcile, one difference, KB", traffic.during(one_difference) / 1000
    assert b.count() == memories + 1
    times = []
    for _, text in corpus(_WRITES, seed=1):
        times.append(elapsed_ms(partial(write_and_see, text)))
        time.sleep(0.05)
    yield "Write visible on the peer, ms", statistics.median(times)
    yield "Save acknowledged, ms", statistics.median(saves)


def local_figures(node, remote):
    asked = queries(_READS)
    yield "Search over REST, ms", median_of(node.search, asked)

    def recall(query):
        assert "score=" in run(node, [*node.command, "recall", "--query", query])

    def prompt_hook(pair):
        event = {"session_id": pair[1][:9], "cwd": str(node.home), "prompt": pair[1][:80]}
        assert "additionalContext" in run(node, node.prompt_hook, json.dumps(event))

    yield "`ygg recall`, whole process, ms", median_of(recall, asked[:_PROCESSES])
    yield "Prompt hook, whole process, ms", median_of(prompt_hook, corpus(_PROCESSES))
    subprocess.run(["git", "init", "--quiet", "--bare", remote], check=True)
    sync = partial(run, node, [*node.command, "sync", "--repo", remote.as_uri()])
    yield "`ygg sync`, first export, ms", elapsed_ms(sync)
    yield "`ygg sync`, nothing to do, ms", harness.median_ms(sync, 3)


def memory_figures(node):
    node.stop()
    node.start()
    node.reconcile()
    node.search("one read")
    time.sleep(_IDLE_S)
    idle_mib = node.usage()["rss_mib"]
    yield "Idle linked daemon, MB", idle_mib * _MB_PER_MIB
    with ExitStack() as stack:
        servers = [stack.enter_context(mcp_server(node)) for _ in range(3)]
        with_servers_mib = node.usage()["rss_mib"] + sum(map(harness.resident_mib, servers))
    yield "The same with three MCP servers, MB", with_servers_mib * _MB_PER_MIB


@contextmanager
def mcp_server(node):
    """The id of a server that has answered one recall."""
    call = {"name": "ygg_recall", "arguments": {"query": "note0x1"}}
    opening = {"protocolVersion": "2024-11-05", "capabilities": {}, "clientInfo": {"name": "bench"}}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*node.command, "mcp"], env=node.env, cwd=node.home, **pipes) as server:
        for method, params in (("initialize", opening), ("tools/call", call)):
            request = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
            print(json.dumps(request), file=server.stdin, flush=True)
            assert "result" in json.loads(server.stdout.readline())
        yield server.pid


def run(node, command, stdin=""):
    env = node.env | _GIT_IDENTITY
    done = subprocess.run(
        command, input=stdin, env=env, cwd=node.home, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def one_round(make_node, first_port, memories, recorded):
    with tempfile.TemporaryDirectory() as folder:
        a, b = (
            make_node(Path(folder, name), first_port + offset, first_port + offset + 1)
            for name, offset in (("a", 0), ("b", 2))
        )
        with a, b:
            a.record_repositories(*recorded)
            a.bulk_load(memories)
            time.sleep(_IDLE_S)  # What a daemon does after the load is no part of a sync.
            yield from link_figures(a, b, Traffic([first_port + 1, first_port + 3]), memories)
            yield from local_figures(a, Path(folder, "remote.git"))
            yield from memory_figures(a)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memories", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--repositories", type=int, default=200)
    parser.add_argument("--spaces", type=int, default=10)
    options = parser.parse_args()
    tools = {
        "ygg": partial(YggNode, venv=harness.installed_environment()),
        "reference": partial(ReferenceNode, venv=harness.reference_environment()),
    }
    harness.isolate()
    samples = defaultdict(lambda: defaultdict(list))
    for turn in range(options.rounds):
        for place, (tool, make_node) in enumerate(tools.items()):
            for figure, value in one_round(
                make_node,
                20000 + 20 * turn + 10 * place,
                options.memories,
                (options.repositories, options.spaces),
            ):
                samples[figure][tool].append(value)
    print("| Figure | ygg | yggdrasil-memory | Times better |\n|---|--:|--:|--:|")
    for figure, by_tool in samples.items():
        ours, theirs = (statistics.median(by_tool[tool]) for tool in tools)
        ratios = [other / own for own, other in zip(*by_tool.values(), strict=True)]
        spread = f"{min(ratios):,.1f} to {max(ratios):,.1f}"
        print(f"| {figure} | {ours:,.1f} | {theirs:,.1f} | {spread} |")


if __name__ == "__main__":
    main()
