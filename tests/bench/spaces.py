"""Ten spaces against one, and a move: python -m tests.bench.spaces [MEMORIES]

Two linked pairs hold the same memories, one pair in `shared` and the other in ten named spaces.
They take turns, so that a busy machine slows both alike.
"""

import itertools
import os
import statistics
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from tests.bench.harness import elapsed_ms
from tests.bench.nodes import queries
from tests.bench.upstream_driver import corpus
from tests.support.machine import Machine
from ygg.domain.keys import new_key

SPACES = 10
ROUNDS = 200


def pair(stack, folder, memories, spaces):
    ends = [Machine(folder / name) for name in ("laptop", "desktop")]
    for machine in ends:
        stack.callback(machine.close)
        machine.start()
    client = ends[0].client
    ids = [client.new_space(f"space-{number}")["id"] for number in range(spaces)] or ["shared"]
    names = sorted({project for project, _ in memories})
    space_of = dict(zip(names, itertools.cycle(ids)))
    for project in names if spaces else ():
        client.move_project(project, space_of[project])
    with client.in_process() as context, context.store.write() as transaction:
        transaction.add(
            context.change(new_key(space_of[project]), {"content": text, "project": project})
            for project, text in memories
        )
    assert ends[1].client.link(client.invite(spaces=ids)["code"])["in_sync"]
    return ends


def push(laptop, desktop, project, text):
    id = laptop.client.remember(content=text, project=project, hint_similar=False)["id"]
    while desktop.rest("GET", f"/get?id={id}")[0] != 200:
        pass


def main(count=10_000):
    os.environ.update(YGG_PORT="0", YGG_SYNC_PORT="0", YGG_SYNC_HOST="127.0.0.1")
    memories = list(corpus(count))
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        pairs = [pair(stack, Path(scratch, str(n)), memories, n) for n in (0, SPACES)]
        times = defaultdict(lambda: ([], []))
        for (project, text), query in zip(memories, queries(ROUNDS), strict=False):
            for side, (laptop, desktop) in enumerate(pairs):
                for name, work, arguments in (
                    ("Push", push, (laptop, desktop, project, f"again {text}")),
                    ("Idle reconcile", laptop.client.sync_peers, ()),
                    ("Search", search, (laptop, project, query)),
                ):
                    times[name][side].append(elapsed_ms(partial(work, *arguments)))
        for name, sides in times.items():
            one, ten = map(statistics.median, sides)
            print(f"{name}: {one:.1f} ms in one space, {ten:.1f} ms in ten: {ten / one:.2f}x")

        laptop = pairs[0][0]
        laptop.fill(count)
        laptop.client.new_space("work")
        laptop.client.sync_peers()
        moving_ms = elapsed_ms(lambda: laptop.run("space", "move", "shop", "work", "--yes"))
        assert len(laptop.client.list(space="work", limit=0)) == count
        print(f"Moving {count}, until the outsider has the deletes: {moving_ms / 1000:.1f} s")


def search(laptop, project, query):
    assert laptop.client.recall(query=query, current_project=project)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
