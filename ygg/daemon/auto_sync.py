"""Syncing the automatic repositories.

Only an event makes a place due, and each event earns it at most one attempt:

    the store changed        a place that now lacks something
    an agent used ygg        a place that is not in sync: a failure, or a stick that came back
    a conversation started   those, and every remote, since only a fetch shows what is new there
    a place changed          that place

An attempt that would come too soon after the last is put off, never dropped. After a refused
login that is ten minutes, unless the person logs in anew. A stick that is away is never due.
A save that is put off at the end of a turn is sent by `ygg/agents/hooks/send_worker.py`.

Each sync is a process of its own. So it does not slow a hook's thread, a hung drive cannot hold
the daemon, and it can be ended at any moment.
"""

import asyncio
import json
import logging
import os
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from aiohttp import web

from ygg.daemon.runtime import RUNTIME, Runtime
from ygg.errors import YggError
from ygg.store.log.replica import StoreHoldings
from ygg_sync import logins

log = logging.getLogger(__name__)

# The writes of one command go in one commit.
SETTLE_S = 0.1
# A brief that has just asked for a fetch needs no second one.
_FETCHING_S = 2.0
# A host with no hooks announces no conversation, so a use after this much quiet counts as one.
_QUIET_S = 600.0
_STOP_S = 3.0
# Not `status` or `doctor`: a check must not change what it checks.
_USES = frozenset(
    {"answer_hook", "read_tool", "write_tool", "search", "recall", "relevant", "bootstrap"}
    | {"read_with_token", "write_with_token"}
)
GAP_S = logins.GAP_S
# No host minds a sync with a folder. This only keeps a long import from starting one after another.
_LOCAL_GAP_S = 1.0
# After each failure in a row the gap doubles, up to this.
_LONGEST_GAP_S = 300.0


class Place(NamedTuple):
    address: str
    is_remote: bool
    is_away: bool
    in_sync: bool
    has_failed: bool
    is_login_refused: bool = False


@dataclass
class _Attempts:
    root: str = ""
    """The store's at the last one."""
    ended_at: float = float("-inf")
    paid_at: float = float("-inf")
    """When the gaps of all attempts so far will have passed."""
    gap_s: float = 0.0
    must_fetch: bool = False
    may_retry: bool = False
    agents: Sequence[str] = ()
    """The ssh agents that were known at the last one."""


class Schedule:
    """Which places are due. It takes events and the time, and does no I/O."""

    def __init__(self) -> None:
        self._attempts: dict[str, _Attempts] = {}
        self._was_used = self._has_conversation = False

    def on_use(self, *, starts_conversation: bool) -> None:
        self._was_used = True
        self._has_conversation |= starts_conversation

    def on_news_at(self, address: str) -> None:
        self._attempts.setdefault(address, _Attempts()).must_fetch = True

    def begin(
        self, places: Sequence[Place], root: str, now: float, agents: Sequence[str] = ()
    ) -> tuple[list[str], float | None]:
        """The addresses to sync now, and the seconds until one that was put off is due."""
        due, waits = [], []
        for place in places:
            last = self._attempts.setdefault(place.address, _Attempts())
            last.must_fetch |= self._has_conversation and place.is_remote
            last.may_retry = (last.may_retry or self._was_used) and not place.in_sync
            is_owed = not place.in_sync and (last.may_retry or last.root != root)
            if place.is_away or not (is_owed or last.must_fetch):
                continue
            # A sync by hand that succeeded ends the longer gap of a failure.
            if place.is_login_refused:
                due_at = last.ended_at + (logins.REST_S if agents == last.agents else GAP_S)
            elif place.has_failed:
                due_at = last.ended_at + last.gap_s
            elif place.is_remote:
                # A save may borrow one gap, so that a conversation's fetch does not hold it back.
                due_at = last.paid_at - (GAP_S if is_owed else 0)
            else:
                due_at = last.ended_at + min(GAP_S, _LOCAL_GAP_S)
            wait_s = due_at - now
            if wait_s > 0:
                waits.append(wait_s)
            else:
                due.append(place.address)
                last.gap_s = (
                    min(max(GAP_S, 2 * last.gap_s), _LONGEST_GAP_S) if place.has_failed else GAP_S
                )
                last.root, last.must_fetch, last.may_retry = root, False, False
                last.agents = agents
        self._was_used = self._has_conversation = False
        return due, min(waits, default=None)

    def end(self, addresses: Sequence[str], now: float) -> None:
        for address in addresses:
            last = self._attempts[address]
            last.ended_at, last.paid_at = now, min(max(last.paid_at, now), now + GAP_S) + GAP_S


class _AutoSync:
    def __init__(self, runtime: Runtime) -> None:
        self._context = runtime.engine.context
        self._schedule = Schedule()
        self._event = asyncio.Event()
        self._timer: asyncio.TimerHandle | None = None
        self._used_at = time.time()
        self._is_awaited = asyncio.Event()
        self._has_fetched = asyncio.Event()
        self._fetched_at = self._asked_at = 0.0
        # A conversation's first hook or tool is what usually starts the daemon.
        self._schedule.on_use(starts_conversation=True)
        self._event.set()

    def on_change(self) -> None:
        self._event.set()

    def on_news_at(self, address: str) -> None:
        self._schedule.on_news_at(address)
        self._event.set()

    def on_call(self, name: str, arguments: Mapping[str, Any]) -> None:
        if name in _USES and not arguments.get("is_trial"):
            is_start = (
                bool(arguments.get("with_brief"))
                or name == "bootstrap"
                or arguments.get("tool") == "ygg_bootstrap"
                or time.time() - self._used_at > _QUIET_S
            )
            self._used_at = time.time()
            is_fetching = self._used_at - self._asked_at < _FETCHING_S
            self._schedule.on_use(starts_conversation=is_start and not is_fetching)
            self._event.set()

    async def fetch(self, wait_s: float) -> None:
        """After a pause, a brief waits for what other machines have pushed meanwhile."""
        if self._is_on() and time.time() - self._fetched_at > _QUIET_S:
            self._asked_at = time.time()
            self._schedule.on_use(starts_conversation=True)
            self._has_fetched.clear()
            self._is_awaited.set()
            self._event.set()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._has_fetched.wait(), wait_s)

    async def run(self) -> None:
        while True:
            await self._event.wait()
            if self._is_on():
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._is_awaited.wait(), SETTLE_S)
            self._event.clear()
            self._is_awaited.clear()
            try:
                await self._sync_what_is_due()
            except (YggError, OSError) as error:
                log.warning("no automatic sync: %s", error)
            except Exception:
                log.exception("the automatic sync failed")
            self._has_fetched.set()

    async def _sync_what_is_due(self) -> None:
        places, root = await asyncio.to_thread(self._look) if self._is_on() else ([], "")
        due, wait_s = self._schedule.begin(places, root, time.monotonic(), logins.seen_agents())
        if self._timer:
            self._timer.cancel()
        if wait_s is not None:
            self._timer = asyncio.get_running_loop().call_later(wait_s, self._event.set)
        if due:
            try:
                await self._sync(due)
            finally:
                self._schedule.end(due, time.monotonic())
                self._fetched_at = time.time()

    def _is_on(self) -> bool:
        return os.path.exists(self._context.home.auto_sync_flag)

    def _look(self) -> tuple[list[Place], str]:
        from ygg.git_sync.records import Records
        from ygg.git_sync.status import state_of

        held, places = StoreHoldings(self._context.store), []
        records = Records(self._context.home, self._context.settings).all
        automatic = [record for record in records if record.auto]
        _, root = held.position(sorted({record.space for record in automatic}))
        for record in automatic:
            state, is_remote = state_of(record, held), record.kind == "remote"
            is_away = not (is_remote or state["reachable"])
            failure = bool(record.error), record.is_login_refused
            places.append(Place(record.address, is_remote, is_away, state["in_sync"], *failure))
        return places, str(root)

    async def _sync(self, addresses: list[str]) -> None:
        home = str(self._context.home.path)
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "ygg", "sync", "--unattended"),
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            cwd=home,
            env=os.environ
            | {"YGG_HOME": home, "YGG_AUTOSTART": "off", "YGG_ENGINE_URL": "", "YGG_DEBUG": ""},
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        try:
            _, said = await process.communicate(json.dumps(addresses).encode())
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError, TimeoutError):
                    process.terminate()
                    await asyncio.wait_for(process.wait(), _STOP_S)
        for line in said.decode(errors="replace").splitlines():
            log.warning("automatic sync: %s", line.strip(" ✗"))


async def _lifetime(app: web.Application) -> AsyncIterator[None]:
    runtime = app[RUNTIME]
    syncing = _AutoSync(runtime)
    runtime.watchers.append(syncing.on_change)
    runtime.call_watchers.append(syncing.on_call)
    runtime.news_watchers.append(syncing.on_news_at)
    runtime.fetchers.append(syncing.fetch)
    task = asyncio.create_task(syncing.run())
    yield
    task.cancel()
    with suppress(asyncio.CancelledError):
        await task


def install(app: web.Application) -> None:
    app.cleanup_ctx.append(_lifetime)
