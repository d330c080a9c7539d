"""The part of `ygg.Client` that makes, moves, shares and leaves spaces."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import cast

from ygg.client.dispatcher import Dispatcher
from ygg.domain.shapes import Leaving, Move, MovePlan, Peer, SpaceSummary
from ygg.errors import Refusal, YggError


class SpacesClient(Dispatcher):
    def spaces(self) -> list[SpaceSummary]:
        return self.run.list_spaces()

    def new_space(
        self,
        name: str,
        *,
        remotes: Sequence[str] = (),
        folders: Sequence[str] = (),
        local_models: bool = False,
    ) -> SpaceSummary:
        """A project whose git remote or folder matches a rule saves into it."""
        return self.run.new_space(
            name=name, remotes=remotes, folders=folders, local_models=local_models
        )

    def set_space(
        self,
        space: str,
        *,
        name: str | None = None,
        remotes: Sequence[str] = (),
        folders: Sequence[str] = (),
        drop_rules: Sequence[str] = (),
        local_models: bool | None = None,
    ) -> SpaceSummary:
        return self.run.set_space(
            space=space,
            name=name,
            remotes=remotes,
            folders=folders,
            drop_rules=drop_rules,
            local_models=local_models,
        )

    def plan_move(self, project: str, space: str, *, force: bool = False) -> Move:
        """Sync with whoever may hold edits, and say what a move would do.

        Refuses if one of them is away, unless forced: an outsider's unsent edit would be lost.
        """
        away = self._sync_with(self.run.plan_move(project=project, space=space)["may_have_edits"])
        if away and not force:
            raise Refusal(
                f"nothing was moved: {', '.join(away)} could not be reached. An edit made there "
                f"is lost unless that machine holds the space {space}. Try again, or add --force"
            )
        return _move(self.run.plan_move(project=project, space=space), away)

    def move_project(
        self,
        project: str,
        space: str,
        *,
        force: bool = False,
        progress: Callable[[int, int], None] = lambda _done, _total: None,
    ) -> Move:
        """With its history, tags, pins and relations. Machines outside `space` erase it."""
        plan, moved = self.plan_move(project, space, force=force), 0
        while True:
            step = self.run.move_some(project=project, space=space)
            moved += step["moved"]
            progress(moved, moved + step["left"])
            if not step["left"]:
                break
        plan["memories"] = moved
        return _move(plan, self._sync_with([*plan["may_have_edits"], *plan["gain"]]))

    def share_space(self, space: str, machine: str) -> Peer:
        """Grant it to a linked machine. The result's `spaces` are those that now sync."""
        return cast(Peer, self.post("/sync/peers/share", {"space": space, "name": machine}))

    def unshare_space(self, space: str, machine: str) -> Peer:
        """That machine keeps what it has, and gets nothing more from this one."""
        return cast(Peer, self.post("/sync/peers/unshare", {"space": space, "name": machine}))

    def leave_space(self, space: str, *, dry_run: bool = False) -> Leaving:
        """Send what is unsent to whoever can be reached, then erase it from this machine only."""
        was = self.run.leave_space(space=space, dry_run=True)
        away = self._sync_with(was["machines"] + was["repositories"])
        if self.engine_url or dry_run:
            was = self.run.leave_space(space=space, dry_run=dry_run)
        else:  # Here and not in the daemon, so that the wipe has ended when this returns.
            was = self.call_here("leave_space", {"space": space})
        return {**was, "away": away}

    def _sync_with(self, names: Sequence[str]) -> list[str]:
        """Those of these machines and repositories that are not in sync afterwards."""
        held = self.spaces() if names else []
        behind = set(names)
        if any(behind.intersection(space["machines"]) for space in held):
            with suppress(YggError):
                behind -= {peer["name"] for peer in self.post("/sync/reconcile") if peer["in_sync"]}
        if any(behind.intersection(space["repositories"]) for space in held):
            bundles = [
                {"bundle": each["location"]}
                for each in self.run.repositories()
                if each["kind"] == "bundle" and each["reachable"] and each["location"] in behind
            ]
            for place in ({}, *bundles):
                with suppress(YggError):
                    synced = self.call_here("sync_repositories", place)["repositories"]
                    behind -= {each["location"] for each in synced if each["in_sync"]}
        return sorted(behind)


def _move(plan: MovePlan, away: list[str]) -> Move:
    return {**plan, "away": away}
