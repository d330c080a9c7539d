"""An open store with its settings: runs operations, and the upkeep that follows writes."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import asdict

from ygg.errors import Refusal
from ygg.operations import table
from ygg.operations.declaration import LEADING
from ygg.operations.hooks import hook_records, unsent
from ygg.operations.placing import project_lookup
from ygg.search.analysis import analyse
from ygg.store.context import Context
from ygg.store.sqlite.database import Unwritable
from ygg.store.store import Store, unwritable
from ygg.system.caller import Agent
from ygg.system.home import Home
from ygg.system.places.projects import Place
from ygg.system.settings import Settings

if TYPE_CHECKING:
    from ygg.operations.maintenance.upkeep import Upkeep

_Caller = tuple[str | None, str | None, Place | None, Agent | None]


class Engine:
    def __init__(self, home: Home, settings: Settings, *, in_daemon: bool = False) -> None:
        self._scratch: TemporaryDirectory[str] | None = None
        self.store = self._open(home, in_daemon=in_daemon)
        self.context = Context(self.store, home, settings, in_daemon=in_daemon)
        self.store.listeners.append(partial(hook_records.on_commit, home))
        self.store.listeners.append(partial(unsent.on_commit, home))
        if in_daemon:  # The file may have been put back from a copy while no daemon ran.
            hook_records.drop_hints(home)

    def close(self) -> None:
        self.store.close()
        if self._scratch:
            self._scratch.cleanup()

    def as_owner(
        self,
        user_id: str | None = None,
        namespace: str | None = None,
        place: Place | None = None,
        agent: Agent | None = None,
    ) -> Context:
        settings = self.context.settings
        return replace(
            self.context,
            user_id=user_id or settings["user_id"],
            namespace=namespace or settings["namespace"],
            place=place,
            agent=agent,
        )

    def run(
        self,
        name: str,
        arguments: Mapping[str, Any],
        user_id: str | None = None,
        namespace: str | None = None,
        place: object = None,
        agent: object = None,
    ) -> Any:
        """A null argument counts as left out. Obvious forms are coerced, such as "5" for 5."""
        function, shape = _load(name)
        try:
            context = self.as_owner(*msgspec.convert((user_id, namespace, place, agent), _Caller))
            given = _named(name, shape, arguments, context.place)
            checked = msgspec.convert(given, shape, strict=False)
            with self.store.read() if table.lookup(name).has_one_snapshot else nullcontext():
                return function(context, **_with_projects(context, name, asdict(checked)))
        except msgspec.ValidationError as error:
            raise Refusal(f"bad arguments for {name}: {error}") from None
        except UnicodeEncodeError:
            raise Refusal("an argument is not valid Unicode") from None

    def upkeep(self, *, patient: bool = True) -> None:
        """Update the followers, pay any erasure that is owed, and save the use counts."""
        if not self.store.read_only:
            self._upkeep.run(self.as_owner(), patient=patient)

    @cached_property
    def _upkeep(self) -> "Upkeep":
        # It loads every follower, for which a hook without a daemon has no time.
        from ygg.operations.maintenance.upkeep import FOLLOWERS, Upkeep

        return Upkeep(self.context.home.run / "upkeep.lock", FOLLOWERS)

    def _open(self, home: Home, *, in_daemon: bool) -> Store:
        own = partial(Store, home.database, analyse)
        if home.is_writable():
            try:
                return own()
            except Unwritable as error:
                # A daemon would go on refusing writes after space is freed.
                if in_daemon or not (home.database.exists() and home.database.stat().st_size):
                    raise
                store = own(read_only=True)
                store.why_read_only = str(error)
                return store
        if home.database.exists():
            return own(read_only=True)
        # Nothing was ever saved and nothing can be: reads see an empty store, and writes fail.
        self._scratch = TemporaryDirectory()
        store = Store(Path(self._scratch.name, home.database.name), analyse)
        store.read_only, store.why_read_only = True, unwritable(home.path)
        return store


def _named(
    operation: str, shape: type[msgspec.Struct], arguments: Mapping[str, Any], place: Place | None
) -> dict[str, Any]:
    """Each argument that has a value, by its name."""
    named = dict(arguments)
    leading = msgspec.convert(named.pop(LEADING, ()), list[Any])
    names = shape.__struct_fields__[: len(leading)]
    if len(names) < len(leading) or not named.keys().isdisjoint(names):
        raise Refusal(f"bad arguments for {operation}: too many, or one is given twice")
    named |= zip(names, leading, strict=True)
    named = {name: value for name, value in named.items() if value is not None}
    for name in table.lookup(operation).defaults if place else ():
        if place and not (name == "project" and named.get("scope") == "global"):
            named.setdefault(name, place.project)
    return named


def _with_projects(context: Context, operation: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """A caller knows only its folder's name for a project. The store may know it by another."""
    reader = table.lookup(operation).project
    readers = {
        "current_project": project_lookup.meant,
        "project": reader and getattr(project_lookup, reader),
    }
    given = {name: read for name, read in readers.items() if read and arguments.get(name)}
    if not given:
        return arguments
    with context.store.read() as db:
        projects = context.projects(db)
        return arguments | {
            name: read(context, db, projects, arguments[name]) for name, read in given.items()
        }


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
