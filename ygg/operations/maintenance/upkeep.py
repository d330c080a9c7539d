"""What follows writes: updating the followers, paying erasures, and saving the use counts.

A daemon runs only what is owed. Everything runs after a delete, after a failure, once a day, and
the first time in each process. While a daemon runs, another process leaves it all to that, unless
it has deleted something and must see the text gone before it returns.
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec

from ygg.domain import handover
from ygg.errors import Busy, YggError, explain
from ygg.git_sync.records import remove_caches
from ygg.mirrors.followers import BLOCKS, OWED, follow_blocks, follow_copies, follow_vault
from ygg.operations.chats import recording
from ygg.operations.hooks import handovers, hook_records, identity
from ygg.operations.memories.delete import (
    remove_damaged_files,
    remove_drafts,
    remove_origins,
    remove_safety_copy,
)
from ygg.operations.placing import spaces
from ygg.operations.review import proposals
from ygg.search import upkeep as search_upkeep
from ygg.store import erasure
from ygg.store.context import Context
from ygg.store.log import changes
from ygg.store.recovery import damage
from ygg.store.sqlite import state, write_lock
from ygg.store.sqlite.database import Damaged
from ygg.store.store import Store
from ygg.store.writes import copies, fencing
from ygg_sync.locks import Lock

_PATIENT_TURN_S = 60.0
_BRIEF_TURN_S = 1.0
_DAY_S = 86400
# After more keys than this, looking at each would cost more than running every follower.
_MOST_KEYS = 1000


class News(NamedTuple):
    """What has happened since the last upkeep."""

    context: Context
    kinds: set[str]
    """The prefixes of the keys that have changed."""
    has_new_directory: bool


class Follower(NamedTuple):
    """Keeps something outside the database in step with it."""

    name: str
    """The ledger of erasures knows it by this."""
    run: Callable[[Context, list[str]], None]
    """Also removes the given deleted keys there. It raises YggError if deleted text may remain."""
    is_due: Callable[[News], object] = lambda _: False
    topic: str = ""
    """It is due for as long as this topic of `state` is in use."""


FOLLOWERS = (
    Follower("damaged files", remove_damaged_files),
    Follower("spaces", spaces.follow, lambda news: news.has_new_directory),
    Follower("fences", fencing.follow, lambda news: news.has_new_directory),
    Follower("copies of files", copies.follow, lambda news: news.kinds),
    Follower("drafts", remove_drafts),
    Follower("origins", remove_origins),
    Follower("safety copy", remove_safety_copy),
    Follower("git caches", remove_caches),
    Follower("proposals", proposals.remove_deleted),
    Follower("identity", identity.follow, lambda news: identity.is_due(news.context, news.kinds)),
    Follower("instruction files", follow_blocks, topic=BLOCKS),
    Follower("vault", follow_vault, lambda news: news.context.settings["vault"], topic="vault"),
    Follower("former vaults", follow_copies, topic=OWED),
    Follower("search", search_upkeep.follow),
    Follower(
        "hooks' records", hook_records.follow, lambda news: hook_records.lacks_hints(news.context)
    ),
)


class Upkeep:
    def __init__(self, lock: Path, followers: Sequence[Follower]) -> None:
        self._lock = lock
        self._followers = followers
        self._done: tuple[int, int, str | None] | None = None
        """The day, the store's position and the directory's version, at the last success."""

    def run(self, context: Context, *, patient: bool) -> None:
        """Trouble with one file holds up no erasure in the other."""
        if not patient and context.home.has_daemon():
            _save_uses(context.store)
            return
        try:
            self._for_memories(context, patient=patient)
        finally:
            if self._for_chats(context, patient=patient):
                # A forgotten chat takes its hand-over along, which now has to be wiped.
                self._for_memories(context, patient=patient)

    def _for_chats(self, context: Context, *, patient: bool) -> bool:
        """Whether it did anything. Damage is left to `ygg repair`, unless it holds up a wipe."""
        is_erasing = False
        try:
            with context.store.read_chats() as db:
                is_erasing = bool(db and erasure.owed(db))
            if is_due := recording.is_upkeep_due(context):
                self._in_turn(partial(recording.keep_up, context, patient=patient), patient)
        except (Damaged, msgspec.DecodeError):
            if is_erasing:
                raise Damaged(
                    f"forgotten text may remain in {context.store.chats_path}, which is damaged. "
                    "Run `ygg repair`"
                ) from None
            return False
        return is_due

    def _for_memories(self, context: Context, *, patient: bool) -> None:
        store, last, self._done = context.store, self._done, None
        topics = [damage.LOST_TOPIC, *(each.topic for each in self._followers)]
        with store.read() as db:
            keys, seen_to = changes.keys_after(db, last[1], _MOST_KEYS) if last else ([], 0)
            position = changes.position(db)
            now = int(context.clock() // _DAY_S), position, state.version(db)
            in_use, is_erasing = state.topics_in_use(db, topics), erasure.owed(db)
        kinds = {key[: key.index("_") + 1] for key in keys}
        is_routine = last and last[0] == now[0] and seen_to == position and context.in_daemon
        is_damaged = store.suspects or damage.LOST_TOPIC in in_use
        if not (last and is_routine) or is_erasing or is_damaged:
            self._in_turn(partial(_all_of_it, context, self._followers, patient=patient), patient)
        else:
            news = News(context, kinds, now[2] != last[2])
            if due := [
                each for each in self._followers if each.topic in in_use or each.is_due(news)
            ]:
                self._in_turn(partial(erasure.follow, _bound(context, due)), patient)
            if not kinds.isdisjoint(handover.PREFIXES):
                handovers.expire(context)
            _save_uses(store)
        self._done = now

    def _in_turn(self, work: Callable[[], None], patient: bool) -> None:
        busy = Busy("another ygg is still erasing. It or the next command will finish that")
        try:
            with (
                Lock(self._lock, _PATIENT_TURN_S if patient else _BRIEF_TURN_S, busy),
                write_lock.patience(write_lock.PATIENCE_S if patient else _BRIEF_TURN_S),
            ):
                work()
        except OSError as error:
            raise YggError(f"upkeep failed: {explain(error)}") from None


def _bound(context: Context, followers: Sequence[Follower]) -> dict[str, erasure.Mirror]:
    return {each.name: partial(each.run, context) for each in followers}


def _all_of_it(context: Context, followers: Sequence[Follower], *, patient: bool) -> None:
    store = context.store
    store.take_carried()
    store.mend()
    handovers.expire(context)
    with store.read() as db:
        settled = damage.settled(db)
    if settled:
        with store.write() as transaction:
            damage.forget(transaction.db, settled)
    try:
        erasure.pay(store, _bound(context, followers), patient=patient)
    finally:
        _save_uses(store)


def _save_uses(store: Store) -> None:
    if store.uses.has_unsaved:
        with store.write() as transaction:
            store.uses.save(transaction.db)
