"""An open store with its settings: runs operations, and the upkeep that follows writes."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec

from ygg.errors import Busy, Refusal
from ygg.git_sync.caches import remove_caches
from ygg.mirrors.instructions import follower
from ygg.mirrors.vault.upkeep import follow_vault, remove_leftovers
from ygg.operations import spaces, table
from ygg.operations.delete import remove_drafts, remove_safety_copy
from ygg.operations.review import proposals
from ygg.search import upkeep as search_upkeep
from ygg.search.analysis import analyse
from ygg.store import erasure
from ygg.store.context import Context
from ygg.store.store import Store
from ygg.system.home import Home
from ygg.system.projects import Place
from ygg.system.settings import Settings
from ygg_sync.locks import Lock

Follower = Callable[[Context, list[str]], None]
"""Keeps something outside the database in step with it, and removes the given deleted keys there.

It raises YggError if deleted text may remain, so that the erasure stays owed.
"""

FOLLOWERS: tuple[Follower, ...] = (
    spaces.follow,
    remove_drafts,
    remove_safety_copy,
    remove_caches,
    proposals.remove_deleted,
    follower.follow,
    follow_vault,
    remove_leftovers,
    search_upkeep.follow,
)
_Caller = tuple[str | None, str | None, Place | None]
_PATIENT_TURN_S = 60.0
_BRIEF_TURN_S = 1.0


class Engine:
    def __init__(
        self,
        home: Home,
        settings: Settings,
        *,
        in_daemon: bool = False,
        throwaway: Path | None = None,
    ) -> None:
        self._scratch: TemporaryDirectory[str] | None = None
        self._upkeep_lock = Path(f"{throwaway}.upkeep") if throwaway else home.run / "upkeep.lock"
        self._followers = () if throwaway else FOLLOWERS
        self.store = Store(throwaway, analyse) if throwaway else self._open(home)
        self.context = Context(self.store, home, settings, in_daemon=in_daemon)

    def close(self) -> None:
        self.store.close()
        if self._scratch:
            self._scratch.cleanup()

    def as_owner(
        self, user_id: str | None = None, namespace: str | None = None, place: Place | None = None
    ) -> Context:
        settings = self.context.settings
        return replace(
            self.context,
            user_id=user_id or settings["user_id"],
            namespace=namespace or settings["namespace"],
            place=place,
        )

    def run(
        self,
        name: str,
        arguments: Mapping[str, Any],
        user_id: str | None = None,
        namespace: str | None = None,
        place: object = None,
    ) -> Any:
        """A null argument counts as left out. Obvious forms are coerced, such as "5" for 5."""
        function, shape = _load(name)
        given = {key: value for key, value in arguments.items() if value is not None}
        try:
            checked = msgspec.convert(given, shape, strict=False)
            context = self.as_owner(*msgspec.convert((user_id, namespace, place), _Caller))
            return function(context, **msgspec.structs.asdict(checked))
        except msgspec.ValidationError as error:
            raise Refusal(f"bad arguments for {name}: {error}") from None
        except UnicodeEncodeError:
            raise Refusal("an argument is not valid Unicode") from None

    def upkeep(self, *, patient: bool = True) -> None:
        """Update the followers, pay any erasure that is owed, and save the use counts."""
        if self.store.read_only:
            return
        busy = Busy("another ygg is still erasing. It or the next command will finish that")
        with Lock(self._upkeep_lock, _PATIENT_TURN_S if patient else _BRIEF_TURN_S, busy):
            self.store.mend()
            with self.store.read() as db:
                owed = erasure.owed(db)
                deleted = erasure.owed_keys(db, owed) if owed else []
            # Every step runs, last added first, even if one before it fails.
            with ExitStack() as steps:
                if owed:
                    steps.callback(erasure.wipe, self.store)
                for follow in reversed(self._followers):
                    steps.callback(follow, self.as_owner(), deleted)
            if owed:
                erasure.mark_paid(self.store, owed)
            if self.store.uses.has_unsaved:
                with self.store.write() as transaction:
                    self.store.uses.save(transaction.db)

    def _open(self, home: Home) -> Store:
        if home.is_writable():
            return Store(home.database, analyse)
        if home.database.exists():
            return Store(home.database, analyse, read_only=True)
        # Nothing was ever saved and nothing can be: reads see an empty store, and writes fail.
        self._scratch = TemporaryDirectory()
        store = Store(Path(self._scratch.name, home.database.name), analyse)
        store.read_only, store.folder = True, home.path
        return store


@cache
def _load(name: str) -> tuple[Callable[..., Any], type[msgspec.Struct]]:
    """The operation's function, and a struct made from its signature to check arguments."""
    function = table.lookup(name).load()
    _, *parameters = inspect.signature(function, eval_str=True).parameters.values()
    fields: list[Any] = [
        (
            each.name,
            each.annotation,
            msgspec.NODEFAULT if each.default is each.empty else each.default,
        )
        for each in parameters
    ]
    return function, msgspec.defstruct(name, fields, kw_only=True, forbid_unknown_fields=True)
