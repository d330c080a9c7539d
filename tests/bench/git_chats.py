"""What a sync writes and sends beside many chats: python -m tests.bench.git_chats"""

import argparse
import os
import random
import socket
import socketserver
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

from tests.bench import harness
from tests.bench.git import cost
from tests.bench.nodes import YggNode
from tests.support.repositories import bare, running, served
from ygg.domain.chat import key_for
from ygg_sync import change
from ygg_sync.space_keys import SHARED

_WORDS = [random.Random(number).randbytes(3).hex() for number in range(2000)]
_TURNS, _WORDS_PER_TURN = 20, 62


def add_turns(node, chats, start, count):
    with node.client.in_process() as context:
        for first in range(0, len(chats), 100):
            with context.store.chats_to_write().write() as transaction:
                transaction.add(_part(chat, start, count) for chat in chats[first : first + 100])


def _part(chat, start, count):
    choose = random.Random(f"{chat} {start}").choices
    turns = [["prompt", " ".join(choose(_WORDS, k=_WORDS_PER_TURN))] for _ in range(count)]
    fields = {"home": SHARED, "title": f"Chat {chat}", "start": start, "turns": turns}
    return change.write(key_for(f"{chat:010x}" * 2, SHARED), start + 1, "n", fields)


@contextmanager
def counted(url, moved):
    """The same URL through a relay, which adds the size of each chunk to `moved`."""
    target = urlsplit(url)

    def copy(source, sink):
        with suppress(OSError):
            while chunk := source.recv(65536):
                moved.append(len(chunk))
                sink.sendall(chunk)
            sink.shutdown(socket.SHUT_WR)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection((target.hostname, target.port)) as server:
                (back := threading.Thread(target=copy, args=(server, self.request))).start()
                copy(self.request, server)
                back.join()

    with running(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)) as port:
        yield f"git://127.0.0.1:{port}{target.path}"


def steps(node, chats):
    """Each is taken, and then named."""
    node.bulk_load(100)
    add_turns(node, range(chats), 0, _TURNS)
    yield "First sync"
    yield "Meeting the second machine"
    yield "Nothing to do"
    node.bulk_load(1, seed=1)
    yield "One new memory"
    add_turns(node, [0], _TURNS, 1)
    yield "One new turn"
    node.client.delete(node.client.list(limit=1)[0]["id"])
    yield "One deleted memory"
    yield "The sync after that"
    node.client.forget_chats([key_for("0" * 20, SHARED)[:24]])
    yield "One forgotten chat"


def figures(folder, chats, *, is_remote):
    repository, moved = bare(folder / "memory.git"), []

    def packs():
        return {(path, (found := os.stat(path)).st_mtime_ns): found.st_size for path in files()}

    def files():
        return filter(Path.is_file, repository.glob("objects/*/*"))

    with (
        YggNode(folder / "a", 20000, 20001) as node,
        YggNode(folder / "b", 20002, 20003) as other,
        served(repository) as direct,
        counted(direct, moved) as url,
    ):
        for step in steps(node, chats):
            for side, machine in (("writer", node), ("reader", other)):
                before = packs()
                moved.clear()
                values = cost(machine, "--repo", url if is_remote else repository)
                written = sum(size for file, size in packs().items() if file not in before)
                yield f"{step}, {side}", (*values, (sum(moved) if is_remote else written) / 1000)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chats", type=int, default=2000, help="of 9 KB each")
    chats = parser.parse_args().chats
    harness.isolate()
    print("| Place | Figure | ms | CPU ms | Peak MiB | KB written or sent |")
    print("|---|---|--:|--:|--:|--:|")
    for place in ("folder", "remote"):
        with tempfile.TemporaryDirectory() as folder:
            for name, values in figures(Path(folder), chats, is_remote=place == "remote"):
                cells = " | ".join(f"{value:,.0f}" for value in values)
                print(f"| {place} | {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
