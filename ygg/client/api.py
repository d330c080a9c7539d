"""`from ygg import Client`: the operations as typed methods."""

import builtins
import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, cast

from ygg.client import lifecycle
from ygg.client import space_changes as moving
from ygg.client.dispatcher import Dispatcher
from ygg.domain.jsontype import Json
from ygg.domain.shapes import (
    Brief,
    CurrentProject,
    Hit,
    ListedHandover,
    Machine,
    Peer,
    Record,
    Sharing,
)
from ygg.operations.jobs import Job, StoreJob
from ygg.operations.table import Arguments, Operation, Operations, Result, Unloaded
from ygg.system.places import off_list
from ygg.system.places.projects import detect

if TYPE_CHECKING:
    import ygg.operations.linking
    import ygg.operations.maintenance.backups
    import ygg.operations.maintenance.repair
    import ygg.operations.restore.restore
else:
    ygg = Unloaded(package="ygg")

# Well within the daemon's limit on a request's size.
_IDS_PER_REQUEST = 10_000


class Method(Generic[Arguments, Result]):
    """An operation as a method, with its signature. `defaults` fills what the caller left out."""

    def __init__(
        self,
        operation: Operation[Arguments, Result],
        *positional: str,
        defaults: Callable[[Json], Json] = lambda _: {},
    ) -> None:
        self.name, self.positional, self._defaults = operation.name, positional, defaults

    def __get__(self, client: Dispatcher, _: type) -> Callable[Arguments, Result]:
        return partial(self._call, client)

    def _call(self, client: Dispatcher, /, *leading: Any, **named: Any) -> Any:
        if len(leading) > len(self.positional):
            raise TypeError(f"{self.name} takes at most {len(self.positional)} unnamed arguments")
        given = dict(**dict(zip(self.positional, leading, strict=False)), **named)
        given = {name: value for name, value in given.items() if value is not None}
        return client.call(self.name, **self._defaults(given) | given)


class _SyncMethod(Method[Arguments, Result]):
    """Runs in this process, which has the person's folder and git's credentials."""

    def _call(self, client: Dispatcher, /, *leading: Any, **named: Any) -> Any:
        if leading:
            raise TypeError(f"{self.name} takes no unnamed arguments")
        paths = {name: os.fspath(named[name]) for name in ("repo", "bundle") if named.get(name)}
        result = client.call_here(self.name, named | paths)
        if named.get("auto"):
            client.wake_link(wait=True)
        return result


def _this_project(given: Json) -> Json:
    return {} if given.get("scope") == "global" else {"project": detect()}


def _saving(given: Json) -> Json:
    return _this_project(given) | {"source": "ygg-client"}


def _recalling(_: Json) -> Json:
    return {"current_project": detect()}


def _searching(given: Json) -> Json:
    return _this_project(given) | _recalling(given)


class Client(Dispatcher):
    """Reaches the home's daemon, starts it if need be, and works without it where it cannot.

    Every id may be a unique prefix. Failures raise `YggError`, such as `Refusal` or `NotFound`.
    """

    remember = Method(Operations.remember, "content", defaults=_saving)
    """Save a memory, by default in the current folder's project."""
    recall = Method(Operations.search, "query", defaults=_recalling)
    """Search `global` and the current space, or `space`, but not other private projects."""
    search = Method(Operations.search, "query", defaults=_searching)
    """Search one project, by default the current one."""
    list = Method(Operations.list_memories)
    show = Method(Operations.show, "id")
    edit = Method(Operations.edit, "id", "content")
    """Pass the `change` of the record that you read as `base`, and no other edit is hidden.

    With `resolve`, pass the `change` of each of its `versions` as `seen`.
    """
    history = Method(Operations.history, "id")
    revert = Method(Operations.revert, "id", "change")
    """It never changes the project. `text_only` leaves tags, type and pin alone too."""
    supersede = Method(Operations.supersede, "id")
    relate = Method(Operations.relate, "from_id", "rel_type", "to_id")
    unrelate = Method(Operations.unrelate, "from_id", "rel_type", "to_id")
    relations = Method(Operations.relations, "id")
    delete = Method(Operations.delete, "id")

    projects = Method(Operations.list_projects)
    part_project = Method(Operations.part_project, "name")
    set_project = Method(Operations.set_project, "project")
    merge_projects = Method(Operations.merge_projects, "project", "into")
    spaces = Method(Operations.list_spaces)
    new_space = Method(Operations.new_space, "name")
    set_space = Method(Operations.set_space, "space")
    accept_space = Method(Operations.accept_space, "space")
    repositories = Method(Operations.repositories)
    sync_repositories = _SyncMethod(Operations.sync_repositories)
    """As `ygg sync`, but it never asks. Check `error` on each of `repositories`."""

    stats = Method(Operations.stats)
    this_week = Method(Operations.this_week)
    health = Method(Operations.health)
    reindex = Method(Operations.reindex)
    quality = Method(Operations.quality)
    review = Method(Operations.review)
    review_apply = Method(Operations.review_apply)
    review_undo = Method(Operations.review_undo, "batch")

    # Jobs of several steps, some of which need this process's files, terminal or credentials.
    plan_move = moving.plan_move
    move_project = moving.move_project
    leave_space = moving.leave_space
    link = Job(lambda: ygg.operations.linking.link)
    link_via = Job(lambda: ygg.operations.linking.link_via)
    sync_peers = Job(lambda: ygg.operations.linking.sync_peers)
    rename_machine = Job(lambda: ygg.operations.linking.rename_machine)
    revoke = Job(lambda: ygg.operations.linking.revoke)
    export = StoreJob(lambda: ygg.operations.maintenance.backups.export_file)
    backup = StoreJob(lambda: ygg.operations.maintenance.backups.back_up)
    backups = Job(lambda: ygg.operations.maintenance.backups.paths)
    restore = Job(lambda: ygg.operations.restore.restore.restore)
    repair = Job(lambda: ygg.operations.maintenance.repair.repair)
    remove_damaged = Job(lambda: ygg.operations.maintenance.repair.remove_damaged)

    def start_daemon(self) -> None:
        lifecycle.start(self.home)

    def stop_daemon(self) -> None:
        lifecycle.stop(self.home)

    def bootstrap(
        self, *, project: str | None = None, query: str = "", limit: int = 5
    ) -> builtins.list[Hit]:
        """What to know first about a project."""
        project = project or detect()
        return self.run.bootstrap(project=project, query=query, limit=limit)

    def brief(self, *, project: str | None = None) -> Brief:
        """The `text` that starts a conversation, with its `tokens` and `ids`."""
        return self.run.brief(project=project or detect())

    def pin(self, id: str) -> Record:
        return self.run.edit(id=id, pinned=True)

    def unpin(self, id: str) -> Record:
        return self.run.edit(id=id, pinned=False)

    def archive(self, id: str) -> Record:
        return self.run.edit(id=id, archived=True)

    def unarchive(self, id: str) -> Record:
        return self.run.edit(id=id, archived=False)

    def reset(
        self,
        *,
        project: str | None = None,
        source: str | None = None,
        type: str | None = None,
        all: bool = False,
        dry_run: bool = False,
        only: Sequence[str] | None = None,
    ) -> Json:
        """With `only`, a memory must also have one of those whole ids."""
        reset = partial(
            self.run.reset, project=project, source=source, type=type, all=all, dry_run=dry_run
        )
        if only is None:
            return reset()
        starts = range(0, len(only), _IDS_PER_REQUEST)
        done = [reset(only=only[start : start + _IDS_PER_REQUEST]) for start in starts]
        handed = sum(each.get("handovers", 0) for each in done)
        counted = {"handovers": handed} if handed else {}
        return {"deleted": sum(each["deleted"] for each in done), **counted, "dry_run": dry_run}

    def handovers(
        self, project: str | None = None, *, all: bool = False, limit: int = 5
    ) -> builtins.list[ListedHandover]:
        """Where recent conversations left their work, newest first. Default: this project's."""
        here = "" if all else detect()
        return self.run.list_handovers(project=project, current_project=here, limit=limit)

    def erase_handovers(
        self, project: str | None = None, *, all: bool = False, dry_run: bool = False
    ) -> builtins.list[str]:
        """On every machine. Returns their ids."""
        here = "" if all else detect()
        return self.run.erase_handovers(project=project, current_project=here, dry_run=dry_run)

    def current_project(self) -> CurrentProject:
        """The project of the current folder, and why."""
        found = self.run.current_project()
        found["off"] = bool(off_list.covering(self.home, self._owner()["place"]))
        return found

    def off(self) -> Json:
        """Keep ygg out of the current project, on this machine."""
        entry = off_list.turn_off(self.home, self._owner()["place"])
        return {"project": entry.project, "folder": entry.top, "off": True}

    def on(self) -> Json:
        """Undo `off`."""
        off_list.turn_on(self.home, place := self._owner()["place"])
        return {"project": place.project, "folder": place.top, "off": False}

    def materialize(self, id: str, output_dir: str | os.PathLike[str]) -> Json:
        """Write one memory as a Markdown note, and return its `path`."""
        return self.run.materialize(id=id, output_dir=os.path.abspath(output_dir))

    def forget_repository(self, location: str | os.PathLike[str]) -> Json:
        """Drop a repository's or bundle's record, key and cache. It is not touched itself."""
        return self.here.forget_repository(location=os.fspath(location))

    def invite(
        self, *, host: str = "", tailscale: bool = False, spaces: Sequence[str] = (), name: str = ""
    ) -> Json:
        """A `code`, and `words`, for another machine's `link`. It grants `spaces`, or `shared`."""
        asked = {"host": host, "tailscale": tailscale, "spaces": spaces, "name": name}
        return cast(Json, self.post("/sync/link/issue", asked))

    def wait_for_link(self) -> Json:
        """Until the last code is used or expires, or its words are spent. Check `linked`."""
        return cast(Json, self.post("/sync/link/wait"))

    def unlink(self, name: str) -> Json:
        return cast(Json, self.post("/sync/peers/remove", {"name": name}))

    def peers(self) -> builtins.list[Peer]:
        return cast(builtins.list[Peer], self.post("/sync/peers"))

    def machines(self) -> builtins.list[Machine]:
        """This one first, then every other that it knows of, linked directly or not."""
        return cast(builtins.list[Machine], self.post("/sync/machines"))

    def machine(self, name: str) -> Machine:
        """By its name, or the start of its fingerprint."""
        return cast(Machine, self.post("/sync/machines/find", {"name": name}))

    def share_space(self, space: str, machine: str) -> Sharing:
        """Make a known machine a member. The result's `spaces` are those that now sync with it."""
        return cast(Sharing, self.post("/sync/peers/share", {"space": space, "name": machine}))

    def unshare_space(self, space: str, machine: str) -> Sharing:
        """That machine keeps what it has, and gets nothing more from any member that has heard."""
        return cast(Sharing, self.post("/sync/peers/unshare", {"space": space, "name": machine}))
