"""`from ygg import Client`: the operations as typed methods."""

import builtins
import os
from collections.abc import Sequence
from functools import partial

from ygg.client.machines import MachinesClient
from ygg.client.recovery import RecoveryClient
from ygg.client.repair import RepairClient
from ygg.client.spaces import SpacesClient
from ygg.domain.jsontype import Json
from ygg.domain.shapes import (
    Brief,
    CurrentProject,
    Deleted,
    HistoryEntry,
    Hit,
    ListedHandover,
    Project,
    Queue,
    Record,
    Relations,
    Saved,
    Shown,
    Week,
)
from ygg.operations.table import Operations
from ygg.system import off_list, projects

# Well within the daemon's limit on a request's size.
_IDS_PER_REQUEST = 10_000


class Client(RepairClient, SpacesClient, MachinesClient, RecoveryClient):
    """Reaches the home's daemon, starts it if need be, and works without it where it cannot.

    Every id may be a unique prefix. Failures raise `YggError`, such as `Refusal` or `NotFound`.
    """

    def remember(
        self,
        content: str,
        *,
        project: str | None = None,
        type: str = "memory",
        scope: str | None = None,
        tags: Sequence[str] = (),
        source: str = "ygg-client",
        confidence: float | None = None,
        pinned: bool = False,
        metadata: Json | None = None,
        solves: str | None = None,
        supersedes: str | None = None,
        contradicts: str | None = None,
        allow_secret: bool = False,
        files: Sequence[str] = (),
        when: str = "",
        package: str | None = None,
    ) -> Saved:
        """Save a memory, by default in the current folder's project."""
        if project is None and scope != "global":
            project = projects.detect()
        return self.run.remember(
            content=content,
            project=project,
            type=type,
            scope=scope,
            tags=tags,
            source=source,
            confidence=confidence,
            pinned=pinned,
            metadata=metadata,
            solves=solves,
            supersedes=supersedes,
            contradicts=contradicts,
            allow_secret=allow_secret,
            **_given(files=files or None, when=when or None, package=package),
        )

    def recall(
        self,
        query: str,
        *,
        type: str | None = None,
        tag: str | None = None,
        limit: int = 5,
        space: str | None = None,
    ) -> builtins.list[Hit]:
        """Search `global` and the current space, or `space`, but not other private projects."""
        current_project = projects.detect()
        return self.run.search(
            query=query,
            type=type,
            tag=tag,
            limit=limit,
            space=space,
            current_project=current_project,
        )

    def search(
        self,
        query: str,
        *,
        project: str | None = None,
        scope: str | None = None,
        type: str | None = None,
        tag: str | None = None,
        limit: int = 5,
    ) -> builtins.list[Hit]:
        """Search one project, by default the current one."""
        current_project = projects.detect()
        if project is None and scope != "global":
            project = current_project
        return self.run.search(
            query=query,
            project=project,
            scope=scope,
            type=type,
            tag=tag,
            limit=limit,
            current_project=current_project,
        )

    def bootstrap(
        self, *, project: str | None = None, query: str = "", limit: int = 5
    ) -> builtins.list[Hit]:
        """What to know first about a project."""
        project = project or projects.detect()
        return self.run.bootstrap(project=project, query=query, limit=limit)

    def list(
        self,
        *,
        project: str | None = None,
        type: str | None = None,
        tag: str | None = None,
        archived: bool = False,
        limit: int = 20,
        space: str | None = None,
    ) -> builtins.list[Record]:
        """Newest first, from all projects. A limit of 0 means all."""
        return self.run.list_memories(
            project=project, type=type, tag=tag, archived=archived, limit=limit, space=space
        )

    def show(self, id: str) -> Shown:
        return self.run.show(id=id)

    def edit(
        self,
        id: str,
        content: str | None = None,
        *,
        base: str | None = None,
        type: str | None = None,
        project: str | None = None,
        tag: Sequence[str] = (),
        untag: Sequence[str] = (),
        resolve: bool = False,
        seen: Sequence[str] = (),
        allow_secret: bool = False,
        space: str | None = None,
        files: Sequence[str] | None = None,
        when: str | None = None,
        package: str | None = None,
    ) -> Record:
        """Pass the `change` of the record that you read as `base`, and no other edit is hidden.

        With `resolve`, pass the `change` of each of its `versions` as `seen`.
        """
        return self.run.edit(
            id=id,
            content=content,
            base=base,
            type=type,
            project=project,
            tag=tag,
            untag=untag,
            resolve=resolve,
            seen=seen,
            allow_secret=allow_secret,
            space=space,
            **_given(files=files, when=when, package=package),
        )

    def history(self, id: str) -> builtins.list[HistoryEntry]:
        return self.run.history(id=id)

    def revert(
        self, id: str, change: str, *, text_only: bool = False, seen: Sequence[str] = ()
    ) -> Record:
        """It never changes the project. `text_only` leaves tags, type and pin alone too."""
        return self.run.revert(id=id, change=change, text_only=text_only, seen=seen)

    def pin(self, id: str) -> Record:
        return self.run.edit(id=id, pinned=True)

    def unpin(self, id: str) -> Record:
        return self.run.edit(id=id, pinned=False)

    def archive(self, id: str) -> Record:
        return self.run.edit(id=id, archived=True)

    def unarchive(self, id: str) -> Record:
        return self.run.edit(id=id, archived=False)

    def supersede(self, id: str, *, by: str | None = None) -> Record:
        return self.run.supersede(id=id, by=by)

    def relate(self, from_id: str, rel_type: str, to_id: str) -> Json:
        return self.run.relate(from_id=from_id, rel_type=rel_type, to_id=to_id)

    def unrelate(self, from_id: str, rel_type: str, to_id: str) -> Json:
        return self.run.unrelate(from_id=from_id, rel_type=rel_type, to_id=to_id)

    def relations(self, id: str) -> Relations:
        return self.run.relations(id=id)

    def delete(self, id: str) -> Deleted:
        """For good, on every machine. `copies` names other memories with the same text."""
        return self.run.delete(id=id)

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
        here = "" if all else projects.detect()
        return self.run.list_handovers(project=project, current_project=here, limit=limit)

    def erase_handovers(
        self, project: str | None = None, *, all: bool = False, dry_run: bool = False
    ) -> builtins.list[str]:
        """On every machine. Returns their ids."""
        here = "" if all else projects.detect()
        return self.run.erase_handovers(project=project, current_project=here, dry_run=dry_run)

    def projects(self) -> builtins.list[Project]:
        return self.run.list_projects()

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

    def part_project(self, name: str | None = None) -> Json:
        """Make the current repository a project of its own. No memory moves."""
        return self.run.part_project(name=name)

    def set_project(
        self, project: str, *, private: bool | None = None, local: bool | None = None
    ) -> Project:
        return self.run.set_project(project=project, private=private, local=local)

    def merge_projects(self, project: str, into: str) -> Json:
        return self.run.merge_projects(project=project, into=into)

    def stats(self) -> Json:
        return self.run.stats()

    def this_week(self) -> Week:
        """How many briefs, memories, fixes, notes and nudges the hooks gave in seven days."""
        return self.run.this_week()

    def health(self) -> Json:
        return self.run.health()

    def reindex(self) -> Json:
        return self.run.reindex()

    def brief(self, *, project: str | None = None) -> Brief:
        """The `text` that starts a conversation, with its `tokens` and `ids`."""
        return self.run.brief(project=project or projects.detect())

    def review(
        self, *, project: str | None = None, kind: str | None = None, limit: int = 0
    ) -> Queue:
        """Open conflicts, duplicates, contradictions and stale memories."""
        return self.run.review(project=project, kind=kind, limit=limit)

    def review_apply(self, *, project: str | None = None) -> Json:
        """Merge the exact duplicates. `review_undo` takes it back."""
        return self.run.review_apply(project=project)

    def review_undo(self, batch: str | None = None) -> Json:
        return self.run.review_undo(batch=batch)

    def quality(self) -> Json:
        return self.run.quality()

    def materialize(self, id: str, output_dir: str | os.PathLike[str]) -> Json:
        """Write one memory as a Markdown note, and return its `path`."""
        return self.run.materialize(id=id, output_dir=os.path.abspath(output_dir))

    def repositories(self) -> builtins.list[Json]:
        return self.run.repositories()

    def sync_repositories(
        self,
        *,
        repo: str | os.PathLike[str] | None = None,
        bundle: str | os.PathLike[str] | None = None,
        init: bool = False,
        encrypt: bool = False,
        repair: bool = False,
        dry_run: bool = False,
        rekey: bool = False,
        resume: bool = False,
        auto: bool | None = None,
        passphrase: str = "",
        new_passphrase: str = "",
        space: str | None = None,
    ) -> Json:
        """As `ygg sync`, but it never asks. Check `error` on each of `repositories`."""
        result = self._here.sync_repositories(
            repo=None if repo is None else os.fspath(repo),
            bundle=None if bundle is None else os.fspath(bundle),
            init=init,
            encrypt=encrypt,
            repair=repair,
            dry_run=dry_run,
            rekey=rekey,
            resume=resume,
            auto=auto,
            passphrase=passphrase,
            new_passphrase=new_passphrase,
            space=space,
        )
        if auto:
            self.wake_link(wait=True)
        return result

    def forget_repository(self, location: str | os.PathLike[str]) -> Json:
        """Drop a repository's or bundle's record, key and cache. It is not touched itself."""
        return self._here.forget_repository(location=os.fspath(location))

    @property
    def _here(self) -> Operations:
        """For operations that need this process's folder and credentials."""
        return Operations(lambda name, **arguments: self.call_here(name, arguments))


def _given(**arguments: object) -> Json:
    """A 0.1 daemon that is still running refuses a newer argument, even an empty one."""
    return {name: value for name, value in arguments.items() if value is not None}
