"""What the daemon's parts share: the engine off the event loop, the link, and news of changes."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import Context
from functools import partial
from typing import Any

from aiohttp import web

from ygg import __version__
from ygg.daemon.boot import install_has_changed
from ygg.errors import DaemonRestarting, Refusal, YggError
from ygg.operations import table
from ygg.operations.engine import Engine
from ygg.store.log.replica import LinkHoldings
from ygg.store.sqlite import write_lock
from ygg.store.sqlite.file_guard import Replaced
from ygg_sync.change import Change, is_local
from ygg_sync.link.errors import LinkError
from ygg_sync.link.hub import Link
from ygg_sync.link.network.presence import LinkOptions

log = logging.getLogger(__name__)

# Long enough to pay for a burst of deletes in one batch.
_UPKEEP_DELAY_S = 0.25
# The last is repeated until the debt is paid. A try that cannot succeed costs next to nothing.
_RETRIES_S = (2, 10, 60)
# Backup tools copy `ygg.sqlite` without its log. A burst of writes shares one checkpoint.
_CHECKPOINT_DELAY_S = 3.0
_LONG_JOB_S, _LONGEST_REST_S, _MOST_RESTS = 1.0, 3.0, 5
# What is left for a write that has spent its patience in the queue.
_LAST_TRY_S = 0.05
# Use counts are only a hint, so a burst of reads shares one commit.
_SAVE_USES_S = 10.0
# Hand-overs expire also on a machine where nothing happens.
_LONGEST_WITHOUT_UPKEEP_S = 86400.0
# The read that started the daemon should see what the peers wrote meanwhile.
_FIRST_NEWS_S = 0.5
_PEERS_S = 0.3
_LAST_PUSH_S = 1.0
_CHORES_DELAY_S = 0.01
_READ_THREADS = 4
# More than one, so that a single write goes between the batches of a bulk one.
_WRITE_THREADS = 3


class Runtime:
    def __init__(self, engine: Engine, url: str) -> None:
        self.engine = engine
        self.url = url
        self.stopping = asyncio.Event()
        self.failure: YggError | None = None
        """Why it is stopping unasked. It then exits 1, so that a login service starts it again."""
        self.watchers: list[Callable[[], None]] = []
        """Called on the event loop after the store, or a setting, may have changed."""
        self.call_watchers: list[Callable[[str, Mapping[str, Any]], None]] = []
        """Called on the event loop with each operation's name and arguments."""
        self.fetchers: list[Callable[[float], Awaitable[None]]] = []
        """Each gets news from elsewhere, and returns within the seconds that it is given."""
        self.news_watchers: list[Callable[[str], None]] = []
        self.link: Link | None = None
        self._no_link = "a throwaway database is never linked"
        self._loop = asyncio.get_running_loop()
        self._readers = ThreadPoolExecutor(_READ_THREADS, "read")
        self._writers = ThreadPoolExecutor(_WRITE_THREADS, "write")
        self._upkeep_due = asyncio.Event()
        self._upkeep_problem = ""
        self._checkpoint_due = asyncio.Event()
        self._identity_time = 0
        self._chores: deque[Callable[[], object]] = deque()
        self._are_chores_due = False
        self._sent: list[Change] | None = None
        self._saving_uses: asyncio.TimerHandle | None = None
        self._expiring: asyncio.TimerHandle | None = None
        self._applying: asyncio.Task[None] | None = None

    async def call(self, name: str, arguments: Mapping[str, Any], *owner: Any) -> Any:
        """Run an operation. `owner` is the user, namespace and place, as `Engine.run` has them."""
        work = partial(self.run, name, arguments, *owner, asked_at=time.monotonic())
        threads = self._writers if table.lookup(name).writes else self._readers
        return await self._loop.run_in_executor(threads, work)

    def run(
        self, name: str, arguments: Mapping[str, Any], *owner: Any, asked_at: float | None = None
    ) -> Any:
        """The same for a worker thread. A read answers at once, and syncs in the background."""
        try:
            self.engine.store.files.check()
        except Replaced as error:
            raise DaemonRestarting(str(error)) from None
        queued_s = 0 if asked_at is None else time.monotonic() - asked_at
        try:
            with write_lock.patience(max(write_lock.PATIENCE_S - queued_s, _LAST_TRY_S)):
                return self.engine.run(name, arguments, *owner)
        finally:
            self._later(partial(self._after_call, name, arguments))

    def _soon(self, callback: Callable[..., object], *arguments: object) -> None:
        """On the event loop, and in no caller's context, which the tasks it starts would keep."""
        self._loop.call_soon_threadsafe(callback, *arguments, context=Context())

    def _later(self, callback: Callable[[], object]) -> None:
        """For what no caller waits for. Waking the loop for each would delay the reply."""
        self._chores.append(callback)
        if not self._are_chores_due:
            self._are_chores_due = True
            self._soon(self._loop.call_later, _CHORES_DELAY_S, self._do_chores)

    def _do_chores(self) -> None:
        self._are_chores_due = False
        while self._chores:
            self._loop.call_soon(self._chores.popleft())

    def _after_call(self, name: str, arguments: Mapping[str, Any]) -> None:
        writes, store = table.lookup(name).writes, self.engine.store
        if writes or store.suspects or self._identity_was_edited():
            self._upkeep_due.set()
        elif store.uses.has_unsaved and not self._saving_uses:
            self._saving_uses = self._loop.call_later(_SAVE_USES_S, self._upkeep_due.set)
        for watcher in self.call_watchers:
            watcher(name, arguments)
        if self.link and not writes:
            self.link.on_read()

    def _identity_was_edited(self) -> bool:
        """A person edits that file by hand, and nothing else would tell the daemon."""
        before = self._identity_time
        with suppress(OSError):
            self._identity_time = self.engine.context.home.identity.stat().st_mtime_ns
        return self._identity_time != before

    async def freshen(self, wait_s: float) -> None:
        """A brief is often the first read after waking, and it lasts for hours."""
        waits = [fetch(wait_s) for fetch in self.fetchers]
        await asyncio.gather(*waits, *([self.link.freshen(_PEERS_S)] if self.link else []))

    def require_link(self) -> Link:
        if self.link is None:
            raise Refusal(self._no_link)
        return self.link

    def on_news_at(self, address: str) -> None:
        """On the event loop: that automatic place may hold news, even if it looks in sync."""
        for watcher in self.news_watchers:
            watcher(address)

    def on_outside_write(self) -> None:
        if self.link:
            self.link.on_changes([])
            self._applying = asyncio.create_task(self.link.presence.try_to_adjust())
        self._checkpoint_due.set()
        self._changed()

    async def lifetime(self, _: web.Application) -> AsyncIterator[None]:
        self.engine.store.listeners.append(self._on_commit)
        self.engine.store.on_committing = self._send
        self.engine.store.on_logged = partial(self._later, self._checkpoint_due.set)
        if not self.engine.context.home.is_scratch:
            await self._start_link()
        self._upkeep_due.set()  # A crash may have left an erasure owed.
        tasks = [asyncio.create_task(job()) for job in (self._keep_up, self._keep_file_whole)]
        yield
        for task in tasks:
            task.cancel()
        if self.link:
            await self.link.flush(_LAST_PUSH_S)
            await self.link.close()
        for executor in (self._readers, self._writers):
            await asyncio.to_thread(executor.shutdown)
        self.engine.store.on_logged = lambda: None
        self.engine.store.on_committing = lambda _added, _origin: None
        await self._upkeep()

    async def _start_link(self) -> None:
        """A link that cannot start must not stop local use."""
        context = self.engine.context
        settings = context.settings

        def options() -> LinkOptions:
            try:
                return LinkOptions(
                    settings.machine_name(),
                    settings["sync_host"],
                    settings.number("sync_port"),
                    __version__,
                )
            except YggError as error:
                raise LinkError(str(error)) from None

        try:
            self.link = Link(context.home.link, LinkHoldings(context.store), options)
            self.link.reception.summarise = self._summarise
            await self.link.start()
            await self.link.freshen(_FIRST_NEWS_S)
        except LinkError as error:
            log.error("the link did not start: %s", error)
            self._no_link = f"the link did not start: {error}. Then run `ygg restart`"
            if self.link:
                await self.link.close()
            self.link = None

    async def _summarise(self, spaces: list[str], gives_all: bool) -> dict[str, Any]:
        try:
            return dict(await self.call("link_summary", {"spaces": spaces, "all": gives_all}))
        except YggError as error:  # The pairing itself has worked.
            log.warning("the new machine was not told what stays here: %s", error)
            return {}

    def _send(self, changes: list[Change], origin: object) -> None:
        """Runs in the writer's thread, like `_on_commit`."""
        self._sent = changes
        shared = [change for change in changes if not is_local(change.key)]
        if (shared or not changes) and self.link:
            self._soon(self.link.on_changes, shared, origin)

    def _on_commit(self, changes: list[Change], origin: object) -> None:
        if changes is not self._sent:
            self._send(changes, origin)
        self._sent = None
        self._later(self._changed)

    def _changed(self) -> None:
        self._upkeep_due.set()
        for watcher in self.watchers:
            watcher()

    async def _keep_up(self) -> None:
        async def upkeep() -> bool:
            self._saving_uses = None
            if self._expiring:
                self._expiring.cancel()
            self._expiring = self._loop.call_later(_LONGEST_WITHOUT_UPKEEP_S, self._upkeep_due.set)
            return await self._upkeep()

        await _whenever(self._upkeep_due, _UPKEEP_DELAY_S, upkeep)

    async def _keep_file_whole(self) -> None:
        def checkpoint_both() -> bool:
            done = [self.engine.store.checkpoint()]  # First, as the chats' file may be damaged.
            done += [chats.checkpoint()] if (chats := self.engine.store.chats()) else []
            return all(logged == copied for logged, copied in done)

        async def checkpoint() -> bool:
            with suppress(YggError), write_lock.patience(_LAST_TRY_S):
                return await asyncio.to_thread(checkpoint_both)
            return False

        await _whenever(self._checkpoint_due, _CHECKPOINT_DELAY_S, checkpoint)

    async def _upkeep(self) -> bool:
        try:
            await asyncio.to_thread(self.engine.upkeep)
        except YggError as error:
            if str(error) != self._upkeep_problem:
                log.warning("%s", error)
            self._upkeep_problem = str(error)
        except Exception:
            if install_has_changed():  # Code that it had not loaded yet is gone.
                log.warning("upkeep is left to the next daemon: the install has changed")
            else:
                log.exception("upkeep failed")
        else:
            self._upkeep_problem = ""
            return True
        return False


async def _whenever(due: asyncio.Event, delay_s: float, job: Callable[[], Awaitable[bool]]) -> None:
    """Run the job a moment after each time that it is due, and again until it succeeds."""
    failures = 0
    while True:
        retry_s = _RETRIES_S[min(failures, len(_RETRIES_S)) - 1] if failures else None
        with suppress(TimeoutError):
            async with asyncio.timeout(retry_s):
                await due.wait()
        await asyncio.sleep(delay_s)
        due.clear()
        began = time.monotonic()
        failures = 0 if await job() else failures + 1
        # A wipe reads the whole file. During a long run of writes, such as a project's move, the
        # next one waits for their end, or a few times as long as this one took.
        if (took_s := time.monotonic() - began) > _LONG_JOB_S and due.is_set():
            for _ in range(_MOST_RESTS):
                due.clear()
                await asyncio.sleep(min(took_s, _LONGEST_REST_S))
                if not due.is_set():
                    break
            due.set()


RUNTIME = web.AppKey("runtime", Runtime)
