"""Paying the debt that a delete records: getting the deleted bytes off the disk.

Each step keeps its own account of how far it has paid. So one that cannot finish holds up no
other, and what is paid is not done again.
"""

import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import msgspec
from sqlalchemy import bindparam, delete, func, select

from ygg.errors import YggError, explain
from ygg.store.projections import search_index
from ygg.store.sqlite import state
from ygg.store.sqlite.database import StoreError
from ygg.store.sqlite.file_guard import Replaced
from ygg.store.sqlite.sql import Db, Prepared
from ygg.store.sqlite.tables import erasures
from ygg.store.sqlite.write_lock import StoreBusy
from ygg.store.store import Store

Mirror = Callable[[list[str]], None]
"""Gets the deleted keys that it has not removed yet, which may be none."""

ACCOUNTS_TOPIC = "erasure_step"
_INDEX, _PAGES = "search index", "database file"
_SCRUB = Path(__file__).with_name("scrub.py")
# Locks are not fair: without a pause, a waiting writer would wait for the whole merge.
_YIELD_S = 0.005
_READER_PATIENCE_S = 5.0
_READER_CHECK_S = 0.05
_DEBTS = Prepared(select(erasures))
_LAST_DEBT = Prepared(select(func.max(erasures.c.position)))
_DROP_PAID = Prepared(delete(erasures).where(erasures.c.position <= bindparam("last")))


class Account(msgspec.Struct, frozen=True):
    paid: int = 0
    """The position of the last debt that the step has paid."""
    problem: str = ""


def owed(db: Db) -> int:
    """The last debt's position, or 0 if nothing is owed."""
    return _LAST_DEBT.value(db) or 0


def problems(db: Db) -> list[str]:
    """Why each step that is behind could not finish."""
    return list(dict.fromkeys(each.problem for each in _accounts(db).values() if each.problem))


def _accounts(db: Db) -> dict[str, Account]:
    return msgspec.convert(state.all_of(db, ACCOUNTS_TOPIC), dict[str, Account])


def pay(store: Store, mirrors: Mapping[str, Mirror], *, patient: bool) -> None:
    """Run every mirror, then wipe the database. Raises once all that can be done is done."""
    ledger = _Ledger(store)
    for name, mirror in mirrors.items():
        was_behind = ledger.owes(name)
        if ledger.run(name, partial(mirror, ledger.keys_for(name))) and was_behind:
            ledger.reopen(_PAGES)  # A mirror may have dropped rows that held the text.
    wait_s = _READER_PATIENCE_S if patient else 0
    if ledger.owes(_INDEX):
        ledger.run(_INDEX, partial(_merge_index, store, wait_s))
        ledger.reopen(_PAGES)
    if ledger.owes(_PAGES) and not ledger.owes(_INDEX):
        ledger.save()  # A crash in the scrub then repeats nothing before it.
        ledger.run(_PAGES, partial(_scrub, store, wait_s))
    ledger.close([*mirrors, _INDEX, _PAGES])


def follow(mirrors: Mapping[str, Mirror]) -> None:
    """With nothing to erase. One that fails holds up no other."""
    with ExitStack() as each_of_them:
        for mirror in reversed(list(mirrors.values())):
            each_of_them.callback(mirror, [])


class _Ledger:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._failures: list[Exception] = []
        with store.read() as db:
            self._last = owed(db)
            self._debts = _DEBTS.rows(db) if self._last else []
            self._saved = _accounts(db) if self._last else {}
        self._accounts = dict(self._saved)

    def _of(self, step: str) -> Account:
        return self._accounts.get(step, Account())

    def owes(self, step: str) -> bool:
        return self._of(step).paid < self._last

    def keys_for(self, step: str) -> list[str]:
        paid = self._of(step).paid
        return [key for position, key in self._debts if key and position > paid]

    def reopen(self, step: str) -> None:
        self._accounts[step] = Account(0, self._of(step).problem)

    def run(self, step: str, work: Callable[[], None]) -> bool:
        try:
            work()
        except (Replaced, StoreBusy):  # Every later step would meet the same.
            raise
        except Exception as error:
            failure = YggError(explain(error)) if isinstance(error, OSError) else error
            self._failures.append(failure)
            if self.owes(step):
                # Only our own messages are known to quote no memory.
                known = isinstance(failure, YggError)
                problem = str(failure) if known else f"{step} failed; see `ygg logs`"
                self._accounts[step] = Account(self._of(step).paid, problem)
            return False
        if self._last:
            self._accounts[step] = Account(self._last)
        return True

    def save(self) -> None:
        if self._accounts != self._saved:
            with self._store.write() as transaction:
                state.put_all(transaction.db, ACCOUNTS_TOPIC, self._accounts)
            self._saved = dict(self._accounts)

    def close(self, steps: list[str]) -> None:
        if any(map(self.owes, steps)):
            self.save()
        elif self._last:
            with self._store.write() as transaction:
                _DROP_PAID.run(transaction.db, self._last)
                state.clear(transaction.db, ACCOUNTS_TOPIC)
        if bugs := [each for each in self._failures if not isinstance(each, YggError)]:
            raise bugs[0]
        if len(self._failures) > 1:
            raise YggError("; ".join(map(str, self._failures)))
        if self._failures:
            raise self._failures[0]


def _not_wiped(store: Store, cause: str) -> StoreError:
    return StoreError(f"deleted text is not yet wiped from {store.path}: {cause}")


def _outwait_readers(store: Store, wait_s: float) -> None:
    """While a reader holds an old snapshot, nothing can be wiped and the log can only grow."""
    deadline = time.monotonic() + wait_s
    logged, copied = store.checkpoint()
    wanted = logged
    while copied < wanted <= logged:  # A shorter log was emptied meanwhile.
        if time.monotonic() >= deadline:
            raise _not_wiped(store, "another process is still reading it")
        time.sleep(_READER_CHECK_S)
        logged, copied = store.checkpoint()


def _merge_index(store: Store, wait_s: float) -> None:
    _outwait_readers(store, wait_s)
    first = more = True
    while more:
        with store.write() as transaction:
            more = search_index.merge_step(transaction.db, first=first)
        first = False
        time.sleep(_YIELD_S)


def _scrub(store: Store, wait_s: float) -> None:
    _outwait_readers(store, wait_s)
    done = subprocess.run(
        [sys.executable, "-I", "-S", _SCRUB, store.path, str(store.files.inode)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    if done.returncode:
        raise _not_wiped(store, done.stderr.strip().rpartition("\n")[2] or "it was interrupted")
