"""`from ygg import Client`: the operations as typed methods."""

import builtins
import os
from collections.abc import Sequence
from typing import Any, cast

from ygg.client.dispatcher import Dispatcher
from ygg.client.shapes import HistoryEntry, Hit, Peer, Record, Relations, Saved, Shown
from ygg.domain.jsontype import Json
from ygg.system import projects


class Client(Dispatcher):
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
    ) -> Saved:
        """Save a memory, by default in the current folder's project."""
        if project is None and scope != "global":
            project = projects.detect()
        return cast(Saved, self._forward("remember", locals()))

    def recall(
        self, query: str, *, type: str | None = None, tag: str | None = None, limit: int = 5
    ) -> builtins.list[Hit]:
        """Search all projects but other private ones."""
        current_project = projects.detect()
        return cast(builtins.list[Hit], self._forward("search", locals()))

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
        return cast(builtins.list[Hit], self._forward("search", locals()))

    def bootstrap(
        self, *, project: str | None = None, query: str = "", limit: int = 5
    ) -> builtins.list[Hit]:
        """What to know first about a project."""
        project = project or projects.detect()
        return cast(builtins.list[Hit], self._forward("bootstrap", locals()))

    def list(
        self,
        *,
        project: str | None = None,
        type: str | None = None,
        tag: str | None = None,
        archived: bool = False,
        limit: int = 20,
    ) -> builtins.list[Record]:
        """Newest first, from all projects. A limit of 0 means all."""
        return cast(builtins.list[Record], self._forward("list_memories", locals()))

    def show(self, id: str) -> Shown:
        return cast(Shown, self.call("show", id=id))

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
        allow_secret: bool = False,
    ) -> Record:
        """Pass the `change` of the record that you read as `base`, and no other edit is hidden."""
        return cast(Record, self._forward("edit", locals()))

    def history(self, id: str) -> builtins.list[HistoryEntry]:
        return cast(builtins.list[HistoryEntry], self.call("history", id=id))

    def revert(self, id: str, change: str) -> Record:
        return cast(Record, self.call("revert", id=id, change=change))

    def pin(self, id: str) -> Record:
        return cast(Record, self.call("edit", id=id, pinned=True))

    def unpin(self, id: str) -> Record:
        return cast(Record, self.call("edit", id=id, pinned=False))

    def archive(self, id: str) -> Record:
        return cast(Record, self.call("edit", id=id, archived=True))

    def unarchive(self, id: str) -> Record:
        return cast(Record, self.call("edit", id=id, archived=False))

    def supersede(self, id: str, *, by: str | None = None) -> Record:
        return cast(Record, self.call("supersede", id=id, by=by))

    def relate(self, from_id: str, rel_type: str, to_id: str) -> Json:
        return cast(Json, self._forward("relate", locals()))

    def unrelate(self, from_id: str, rel_type: str, to_id: str) -> Json:
        return cast(Json, self._forward("unrelate", locals()))

    def relations(self, id: str) -> Relations:
        return cast(Relations, self.call("relations", id=id))

    def delete(self, id: str) -> Json:
        """For good, on every machine. `copies` names other memories with the same text."""
        return cast(Json, self.call("delete", id=id))

    def reset(
        self,
        *,
        project: str | None = None,
        source: str | None = None,
        type: str | None = None,
        all: bool = False,
        dry_run: bool = False,
    ) -> Json:
        return cast(Json, self._forward("reset", locals()))

    def projects(self) -> builtins.list[Json]:
        return cast(builtins.list[Json], self.call("list_projects"))

    def set_project(
        self, project: str, *, private: bool | None = None, local: bool | None = None
    ) -> Json:
        return cast(Json, self._forward("set_project", locals()))

    def merge_projects(self, project: str, into: str) -> Json:
        return cast(Json, self._forward("merge_projects", locals()))

    def stats(self) -> Json:
        return cast(Json, self.call("stats"))

    def health(self) -> Json:
        return cast(Json, self.call("health"))

    def reindex(self) -> Json:
        return cast(Json, self.call("reindex"))

    def brief(self, *, project: str | None = None) -> Json:
        """The `text` that starts a conversation, with its `tokens` and `ids`."""
        return cast(Json, self.call("brief", project=project or projects.detect()))

    def review(
        self, *, project: str | None = None, kind: str | None = None, limit: int = 0
    ) -> Json:
        """Open conflicts, duplicates, contradictions and stale memories."""
        return cast(Json, self._forward("review", locals()))

    def review_apply(self, *, project: str | None = None) -> Json:
        """Merge the exact duplicates. `review_undo` takes it back."""
        return cast(Json, self._forward("review_apply", locals()))

    def review_undo(self, batch: str | None = None) -> Json:
        return cast(Json, self._forward("review_undo", locals()))

    def quality(self) -> Json:
        return cast(Json, self.call("quality"))

    def materialize(self, id: str, output_dir: str | os.PathLike[str]) -> Json:
        """Write one memory as a Markdown note, and return its `path`."""
        return cast(Json, self.call("materialize", id=id, output_dir=os.path.abspath(output_dir)))

    def repositories(self) -> builtins.list[Json]:
        return cast(builtins.list[Json], self.call("repositories"))

    def sync_repositories(self) -> Json:
        """Sync with the remembered repositories. Check `error` on each of `repositories`."""
        return cast(Json, self.call_here("sync_repositories", {}))

    def invite(self, *, host: str = "", tailscale: bool = False) -> Json:
        """A pairing code for another machine's `link`."""
        return cast(Json, self.post("/sync/link/issue", {"host": host, "tailscale": tailscale}))

    def link(self, code: str, *, name: str = "") -> Peer:
        """Pair, and return when the first reconciliation has ended."""
        return cast(Peer, self.post("/sync/link/redeem", {"code": code, "name": name}))

    def unlink(self, name: str) -> Json:
        return cast(Json, self.post("/sync/peers/remove", {"name": name}))

    def peers(self) -> builtins.list[Peer]:
        return cast(builtins.list[Peer], self.post("/sync/peers"))

    def sync_peers(self) -> builtins.list[Peer]:
        """Reconcile with every linked machine. Check `in_sync` on each."""
        return cast(builtins.list[Peer], self.post("/sync/reconcile"))

    def _forward(self, name: str, variables: Json) -> Any:
        """Call with a method's own variables, which are named as the operation's arguments."""
        return self.call(name, **{key: value for key, value in variables.items() if key != "self"})
