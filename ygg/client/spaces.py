"""The part of `ygg.Client` that makes, moves, shares and leaves spaces."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple, cast

from ygg.client.dispatcher import Dispatcher
from ygg.domain.shapes import Leaving, Move, Peer, Sharing, SpaceSummary
from ygg.errors import Refusal, YggError
from ygg.operations.table import Operations

# Each is lost only to an edit or a delete that is made during it.
_LEAVING_TRIES = 5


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
        like: str | None = None,
    ) -> SpaceSummary:
        """A project whose git remote or folder matches a rule saves into it.

        With `like`, it starts with the members of that space.
        """
        return self.run.new_space(
            name=name, remotes=remotes, folders=folders, local_models=local_models, like=like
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

    def accept_space(self, space: str, *, only: Sequence[str] | None = None) -> SpaceSummary:
        """Put a teammate's rules and claims in force: those in its `waiting`, or `only` these."""
        return self.run.accept_space(space=space, only=only)

    def plan_move(self, project: str, space: str, *, force: bool = False) -> Move:
        """Sync with whoever can be reached, and say what a move would do.

        `force` changes nothing: a machine that is away loses no edit.
        """
        away = self._sync(self.run.plan_move(project=project, space=space)["space_ids"]).behind
        return {**self.run.plan_move(project=project, space=space), "away": away}

    def move_project(
        self,
        project: str,
        space: str,
        *,
        force: bool = False,
        progress: Callable[[int, int], None] = lambda _done, _total: None,
    ) -> Move:
        """With its history, tags, pins and relations. Machines outside `space` erase it."""
        plan, moved = self.plan_move(project, space), 0
        try:
            while (step := self.run.move_some(project=project, space=space))["left"]:
                moved += step["moved"]
                progress(moved, moved + step["left"])
        except Refusal:
            raise
        except YggError as error:
            raise YggError(
                f"the move of {plan['project']} has not finished: {error}. Each memory is whole, "
                "in one space or the other. Run the move again"
            ) from None
        away = self._sync(plan["space_ids"]).behind
        return {**plan, "memories": moved + step["moved"], "away": away}

    def share_space(self, space: str, machine: str) -> Sharing:
        """Make a known machine a member. The result's `spaces` are those that now sync with it."""
        return cast(Sharing, self.post("/sync/peers/share", {"space": space, "name": machine}))

    def unshare_space(self, space: str, machine: str) -> Sharing:
        """That machine keeps what it has, and gets nothing more from any member that has heard."""
        return cast(Sharing, self.post("/sync/peers/unshare", {"space": space, "name": machine}))

    def leave_space(self, space: str, *, force: bool = False, dry_run: bool = False) -> Leaving:
        """Erase it from this machine, once another member or a repository has all of it."""
        id = self.run.leave_space(space=space, dry_run=True)["id"]
        if dry_run:
            return self._leave_if_kept(id, force=force, dry_run=True)
        self.run.set_leaving(space=id)
        try:
            was = self._leave_if_kept(id, force=force, dry_run=False)
            if not (was["kept_by"] or force):
                raise Refusal(
                    f"nothing was erased: {why_not_kept(was)}. To leave anyway, add --force"
                )
        except BaseException:
            with suppress(YggError):
                self.run.set_leaving(space=id, is_leaving=False)
            raise
        return was

    def _leave_if_kept(self, id: str, *, force: bool, dry_run: bool) -> Leaving:
        # Here and not in the daemon, so that the wipe has ended when this returns.
        here = Operations(lambda name, **given: self.call_here(name, given))
        run = self.run if self.engine_url or dry_run else here
        for tries_left in reversed(range(_LEAVING_TRIES)):
            position = self.run.store_position(space=id)[0]
            confirmed = self._sync([id]).confirmed
            is_last = not (tries_left and confirmed)
            was = run.leave_space(
                space=id,
                confirmed=confirmed,
                position=position,
                force=force and is_last,
                dry_run=dry_run,
            )
            if was["kept_by"] or is_last:
                break
        return was

    def _sync(self, spaces: Sequence[str]) -> "_Synced":
        """With the linked machines and the repositories that carry any of these spaces."""
        synced = _Synced([], [])
        places = [each for each in self.run.repositories() if each["space_id"] in spaces]
        for place in places:
            is_in_sync = False
            if place["kind"] != "bundle" or place["reachable"]:
                option = "bundle" if place["kind"] == "bundle" else "repo"
                with suppress(YggError):
                    is_in_sync = self.call_here("sync_repositories", {option: place["location"]})[
                        "in_sync"
                    ]
            (synced.confirmed if is_in_sync else synced.behind).append(place["location"])
        members = {m for each in self.spaces() if each["id"] in spaces for m in each["machines"]}
        if members and (self.engine_url or (self.home.link / "peers.json").exists()):
            try:
                peers: list[Peer] = self.post("/sync/reconcile")
            except YggError:
                return _Synced(synced.confirmed, sorted({*synced.behind, *members}))
            for peer in peers:
                if peer["in_sync"] and not set(spaces).isdisjoint(peer["space_ids"]):
                    synced.confirmed.append(peer["fingerprint"])
                elif peer["name"] in members:
                    synced.behind.append(peer["name"])
        return synced


class _Synced(NamedTuple):
    confirmed: list[str]
    """Fingerprints and addresses."""
    behind: list[str]
    """Names and addresses."""


def why_not_kept(was: Leaving) -> str:
    if was["away"]:
        return f"{', '.join(was['away'])} did not confirm having all of {was['name']}"
    return f"no other machine or repository is known to keep {was['name']}"
