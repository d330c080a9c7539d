"""Verbs into a pipe against a bare Python start, and a save among many repositories.

python -m tests.bench.piped
"""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

from tests.bench import harness
from tests.bench.nodes import YggNode, queries
from tests.bench.upstream_driver import corpus
from tests.support.spaces import clone
from ygg import Client
from ygg.system.places.projects import locate

_MEMORIES = 10_000
_RUNS = 25
_SAVES = 200


def piped(node):
    def run(*command):
        subprocess.run(command, env=node.env, cwd=node.home, capture_output=True, check=True)

    [query], texts = queries(1), iter(corpus(_RUNS, seed=3))
    bare = harness.median_ms(
        partial(run, Path(node.command[0]).with_name("python"), "-c", "pass"), _RUNS
    )
    for name, arguments in {
        "list": lambda: ["list"],
        "remember": lambda: ["remember", next(texts)[1]],
        "show": lambda id=node.client.list(limit=1)[0]["id"]: ["show", id],  # noqa: B008
        "search": lambda: ["search", query, "--project", "project0"],
        "recall --json": lambda: ["recall", query, "--json"],
    }.items():
        taken = harness.median_ms(lambda given=arguments: run(*node.command, *given()), _RUNS)
        print(f"ygg {name}: {taken:.1f} ms, {taken / bare:.2f} times Python's {bare:.1f}")


def save_ms(node):
    checkout = clone(node.home / "repo0", "git@example.com:me/repo0.git")
    client = Client(node.client.home.path, place=locate(checkout))
    return harness.median_of(lambda pair: client.remember(pair[1]), corpus(_SAVES, seed=4))


def main():
    new_node = partial(YggNode, venv=harness.installed_environment())
    harness.isolate()
    for port, (repositories, spaces) in zip((20100, 20110), ((1, 0), (200, 10)), strict=True):
        with (
            tempfile.TemporaryDirectory() as folder,
            new_node(Path(folder), port, port + 1) as node,
        ):
            node.record_repositories(repositories, spaces)
            node.bulk_load(_MEMORIES)
            if spaces:
                piped(node)
            print(f"A save with {repositories} repositories: {save_ms(node):.2f} ms")


if __name__ == "__main__":
    main()
