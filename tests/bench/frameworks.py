"""The adapters' calls through a daemon, at 100 and at 10,000 keys."""

import os
import random
import tempfile
from contextlib import closing
from pathlib import Path

from langgraph.store.base import PutOp

from tests.bench.harness import elapsed_ms, median_of
from tests.support.machine import Machine
from ygg.adapters.anthropic import YggMemoryTool
from ygg.adapters.langgraph import YggStore
from ygg.search.wordlists import COMMON

WORDS = COMMON.split()
PER_USER = 10


def measure(home, count):
    chance = random.Random(count)

    def words(many):
        return " ".join(chance.choices(WORDS, k=many))

    def user(number):
        return "users", str(number // PER_USER)

    def path(number):
        return f"/memories/{number // PER_USER}/{number}.md"

    os.environ["YGG_HOME"] = str(home)
    with closing(Machine(home).start()) as machine:
        store, tool = YggStore("items"), YggMemoryTool("files")
        puts = [PutOp(user(n), str(n), {"text": words(20), "n": n}) for n in range(count)]
        filling_ms = elapsed_ms(lambda: store.batch(puts))
        for start in range(0, count, 100):
            files = [{"key": path(n), "text": words(20)} for n in range(start, start + 100)]
            machine.client.write_keys(files, "files", "memory_file")
        edit = {"command": "insert", "insert_line": 0, "insert_text": "one more line"}
        calls = {
            "get": lambda n: store.get(user(n), str(n)),
            "put, over a key": lambda n: store.put(user(n), str(n), {"text": words(20), "n": n}),
            "put, a new key": lambda n: store.put(user(n), f"new {n}", {"text": words(20)}),
            "query, one namespace": lambda n: store.search(user(n), query=words(3)),
            "query, all": lambda n: store.search((), query=words(3)),
            "list one namespace": lambda n: store.search(user(n)),
            "first 10 of all": lambda n: store.search(()),
            "filter over all": lambda n: store.search((), filter={"n": n}),
            "list_namespaces": lambda n: store.list_namespaces(),
            "view a file": lambda n: tool.call({"command": "view", "path": path(n)}),
            "insert": lambda n: tool.call(edit | {"path": path(n)}),
            "view /memories": lambda n: tool.call({"command": "view", "path": "/memories"}),
        }
        times = {name: median_of(c, chance.sample(range(count), 15)) for name, c in calls.items()}
        return times | {"a batch, for each put": filling_ms / count}


def main():
    os.environ |= {"YGG_PORT": "0", "YGG_AUTOSTART": "off"}
    with tempfile.TemporaryDirectory() as folder:
        os.environ["HOME"] = folder
        few, many = (measure(Path(folder, str(count)), count) for count in (100, 10_000))
    print(f"{'median, ms':24}{100:>8}{10_000:>8}")
    for name in few:
        print(f"{name:24}{few[name]:8.1f}{many[name]:8.1f}")


if __name__ == "__main__":
    main()
