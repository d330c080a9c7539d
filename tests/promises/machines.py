"""Whole machines in one thread: a store, the daemon's runtime, and a link with TLS on loopback.

Links run only while a client waits for one, or while the world lets time pass. So a frame can be
in flight during any step, and yet what the machines hold can be read at one instant.
"""

import asyncio
import json
import re
import selectors
import shutil
import socket
import sys
from contextlib import asynccontextmanager, contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

import msgspec

from tests.support.providers import COPY_NAMES, copy_of, put
from tests.support.repositories import bare, every_object, snapshot
from ygg import Client
from ygg.daemon import link_routes
from ygg.daemon.runtime import Runtime
from ygg.errors import DaemonUnreachable, Refusal, YggError
from ygg.operations.engine import Engine
from ygg.system.home import Home
from ygg.system.settings import Settings
from ygg_sync.link.errors import LinkError, LinkRefusal
from ygg_sync.space_keys import LOCAL, SHARED, space_of

_MARKER = re.compile(rb"zq\d{3}qz")
# An idle loop waits this long for a socket, and then counts ten times as much as having passed.
_IDLE_S = 0.002
# A busy loop's clock moves too, so that a deadline ends an exchange that never falls silent.
_TURN_S = 0.0005
_LONGEST_CALL_S = 120


def marker(number):
    return f"zq{number:03}qz"


def markers_in(data):
    return {found.decode() for found in _MARKER.findall(data)}


class _Clock(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        wait_s = _IDLE_S * 10 if timeout is None else min(timeout, _IDLE_S * 10)
        ready = super().select(wait_s / 10)
        self.now += _TURN_S if ready else max(wait_s, _TURN_S)
        return ready


class Loop(asyncio.SelectorEventLoop):
    """It has no worker threads, and its own clock: a slow computer makes no deadline pass."""

    def __init__(self):
        self._clock = _Clock()
        super().__init__(self._clock)

    def time(self):
        return self._clock.now

    def run_in_executor(self, _executor, function, *arguments):
        future = self.create_future()

        def work():
            if future.cancelled():
                return
            try:
                future.set_result(function(*arguments))
            except Exception as error:
                future.set_exception(error)

        self.call_soon(work)
        return future

    def wait_for(self, work):
        return self.run_until_complete(asyncio.wait_for(work, _LONGEST_CALL_S))

    def take_turns(self, count):
        for _ in range(count):
            self.call_soon(self.stop)
            self.run_forever()


class Held(NamedTuple):
    """One memory on one machine."""

    id: str
    """As `Machine.label` gives it."""
    space: str
    project: str
    texts: frozenset[str]
    """The markers in its history."""

    @property
    def plain_id(self):
        return self.id.partition("@")[0]


class _Client(Client):
    def __init__(self, machine, place):
        super().__init__(machine.home.path, place=place)
        self._machine = machine

    def call_daemon(self, name, arguments, **_):
        with self._machine.watch():
            return _as_sent(self._machine.engine.run(name, arguments, **self._owner()))

    def call_here(self, name, arguments):
        with self.in_process():
            return self._machine.engine.run(name, arguments, **self._owner())

    @contextmanager
    def in_process(self):
        try:
            yield self._machine.engine.as_owner(**self._owner())
        finally:
            if runtime := self._machine.runtime:
                self._machine.loop.call_soon(runtime.on_outside_write)

    def post(self, path, body=None, **_):
        machine = self._machine
        if not machine.runtime:
            raise DaemonUnreachable("this machine is away")
        try:
            answer = machine.loop.wait_for(
                link_routes.act(machine.runtime, path, _as_sent(body or {}))
            )
        except LinkError as error:
            raise (Refusal if isinstance(error, LinkRefusal) else YggError)(str(error)) from None
        if machine.interruptions:
            machine.interruptions.pop(0)()
        return _as_sent(answer)

    def wake_link(self, *, wait):
        """The world decides when a machine is there."""


def _as_sent(value):
    return msgspec.json.decode(msgspec.json.encode(value))


class Machine:
    def __init__(self, folder, person, loop, template):
        self.name, self.person, self.loop = folder.name, person, loop
        self.runtime = None
        self.commits = 0
        self.watch = nullcontext
        """Entered around each operation, during which no link runs."""
        self.interruptions = []
        """One is called after each request to the daemon: what happens in the midst of a verb."""
        self.home = Home(folder)
        self.home.create()
        shutil.copy(template.database, self.home.database)
        # It stays open, since closing a file drops this process's locks on it.
        self._databases = [self.home.database.open("rb", buffering=0)]
        self._port, self._reserved = 0, None
        self._reserve_port()
        config = {"machine_name": self.name, "sync_host": "127.0.0.1", "sync_port": self._port}
        self.home.config.write_text(json.dumps(config | {"autostart": "off"}))
        self.engine = Engine(self.home, Settings(self.home, {}), in_daemon=True)
        self.engine.store.listeners.append(self._on_commit)
        self._clients = {name: _Client(self, place) for name, place in template.places.items()}
        self.client = self._clients[None]
        self._held_at, self._held, self._kept_up_at = -1, {}, 0

    def __repr__(self):
        return self.name

    def client_in(self, checkout):
        return self._clients[checkout]

    def come(self):
        async def start():
            self.runtime = Runtime(self.engine, "")
            self._lifetime = asynccontextmanager(self.runtime.lifetime)(None)
            await self._lifetime.__aenter__()

        self._listeners = list(self.engine.store.listeners)
        if sys.platform != "linux":  # Only there can a second socket listen on a bound port.
            self._reserved.close()
        self.loop.wait_for(start())

    def go(self):
        if self.runtime:
            self.runtime = None
            self.loop.wait_for(self._lifetime.__aexit__(None, None, None))
            self.engine.store.listeners[:] = self._listeners
            self._reserve_port()

    def close(self):
        self.go()
        self._reserved.close()
        self.engine.close()
        for each in self._databases:
            each.close()

    def keep_up(self):
        while self._kept_up_at != self.commits:
            self._kept_up_at = self.commits
            self.engine.upkeep()

    def held(self):
        """By id, as a person would find it."""
        if self._held_at != self.commits:
            watch, self.watch = self.watch, nullcontext
            self._held_at = self.commits
            listed = map(self._read, self.client.list(archived=True, limit=0))
            self._held = {each.id: each for each in listed}
            self.watch = watch
        return self._held

    def texts(self):
        return {text for each in self.held().values() for text in each.texts}

    def traces(self):
        """The markers in any byte of its home."""
        chats = self.engine.store.chats_path
        if chats.exists() and len(self._databases) == 1:
            self._databases.append(chats.open("rb", buffering=0))
        locked = [Path(each.name + ending) for each in self._databases for ending in ("", "-shm")]
        files = (
            path for path in self.home.path.rglob("*") if path.is_file() and path not in locked
        )
        held = [each.read() for each in self._databases if not each.seek(0)]
        return markers_in(b"\n".join([*held, *map(Path.read_bytes, files)]))

    def label(self, id):
        """Two machines' `local`, or two people's `shared`, can give a memory the same id."""
        return id + {LOCAL: f"@{self}", SHARED: f"@{self.person}"}.get(space_of(id), "")

    def _read(self, record):
        texts = markers_in(msgspec.json.encode(self.client.history(record["id"])))
        return Held(self.label(record["id"]), record["space"], record["project"], frozenset(texts))

    def _on_commit(self, *_):
        self.commits += 1

    def _reserve_port(self):
        """So that a peer which dials an absent machine never reaches another program."""
        if self._reserved:
            self._reserved.close()
        self._reserved = socket.socket()
        self._reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reserved.bind(("127.0.0.1", self._port))
        self._port = self._reserved.getsockname()[1]


class Repository:
    def __init__(self, path, space):
        self.path, self.name, self.space = bare(path), path.name, space
        self._read_at, self._texts = None, set()

    def __repr__(self):
        return self.name

    @property
    def commits(self):
        """Changes whenever the repository does."""
        return sorted(str(path) for path in (self.path / "objects").glob("*/*"))

    def texts(self):
        if self._read_at != (now := self.commits):
            self._read_at, self._texts = now, markers_in(every_object(self.path).encode("latin-1"))
        return self._texts

    traces = texts

    def sync(self, client, **options):
        return client.sync_repositories(repo=self.path, **options)


class SyncedFolder:
    """Before each sync that counts comes one in which files are late, cut, doubled or long gone."""

    def __init__(self, path, space, random):
        self.path, self.name, self.space = path, path.name, space
        self._random, self._earlier = random, {}
        path.mkdir()

    def __repr__(self):
        return self.name

    @property
    def commits(self):
        return sorted(map(str, self.path.glob("*/*/*")))

    def texts(self):
        return markers_in(b"".join(snapshot(self.path).values()))

    traces = texts

    def sync(self, client, **options):
        now, random = snapshot(self.path), self._random
        self._earlier |= now
        late = {path: now[path] for path in now if random.random() < 0.3}
        old = [path for path in self._earlier if path not in now and random.random() < 0.3]
        copies = {copy_of(path, random.choice(COPY_NAMES)): self._earlier[path] for path in old}
        for path, content in late.items():
            path.unlink()
            if random.random() < 0.5:
                put(path, content[: len(content) // 2])
        for path, content in copies.items():
            put(path, content)
        client.sync_repositories(folder=self.path, init=True, **options)
        for path, content in late.items():
            put(path, content)
        for path in copies:
            path.unlink(missing_ok=True)
        return client.sync_repositories(folder=self.path, init=True, **options)
