"""Moving a project, leaving a space, and turning ygg off: the steps that run in the caller.

The first two sync first, and only the caller's process has the credentials for its repositories.
"""

import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from ygg.domain.jsontype import Json
from ygg.domain.shapes import CurrentProject, Leaving, Move, Peer
from ygg.errors import Refusal, YggError
from ygg.operations.table import Operations
from ygg.system.places import off_list
from ygg_sync.git.location import option_of

# Each is lost only to an edit or a delete that is made during it.
_LEAVING_TRIES = 5


def current_project(client: Operations) -> CurrentProject:
    """The project of the current folder, and why."""
    return {**client.project_here(), "off": bool(off_list.covering(client.home, client.place()))}


def off(client: Operations) -> Json:
    """Keep ygg out of the current project, on this machine."""
    entry = off_list.turn_off(client.home, client.place())
    return {"project": entry.project, "folder": entry.top, "off": True}


def on(client: Operations) -> Json:
    """Undo `off`."""
    if client.settings["chats"] == "on" and off_list.covering(client.home, client.place()):
        with suppress(YggError):
            client.read_chats()  # A transcript that has no times shows only now when it was held.
    off_list.turn_on(client.home, place := client.place())
    return {"project": place.project, "folder": place.top, "off": False}


def plan_move(client: Operations, project: str, space: str, *, force: bool = False) -> Move:
    """Sync with whoever can be reached, and say what a move would do.

    `force` changes nothing: a machine that is away loses no edit.
    """
    away = _sync(client, client.preview_move(project=project, space=space)["space_ids"]).behind
    return {**client.preview_move(project=project, space=space), "away": away}


def move_project(
    client: Operations,
    project: str,
    space: str,
    *,
    force: bool = False,
    progress: Callable[[int, int], None] = lambda _done, _total: None,
) -> Move:
    """With its history, tags, pins and relations. Machines outside `space` erase it."""
    plan, moved = plan_move(client, project, space), 0
    try:
        while (step := client.move_some(project=project, space=space))["left"]:
            moved += step["moved"]
            progress(moved, moved + step["left"])
    except Refusal:
        raise
    except YggError as error:
        raise YggError(
            f"the move of {plan['project']} has not finished: {error}. Each memory is whole, "
            "in one space or the other. Run the move again"
        ) from None
    client.settle_chats()
    away = _sync(client, plan["space_ids"]).behind
    return {**plan, "memories": moved + step["moved"], "away": away}


def leave_space(
    client: Operations, space: str, *, force: bool = False, dry_run: bool = False
) -> Leaving:
    """Erase it from this machine, once another member or a repository has all of it."""
    id = client.erase_space(space=space, dry_run=True)["id"]
    if dry_run:
        return _leave_if_kept(client, id, force=force, dry_run=True)
    client.set_leaving(space=id)
    try:
        was = _leave_if_kept(client, id, force=force, dry_run=False)
        if not (was["kept_by"] or force):
            raise Refusal(f"nothing was erased: {why_not_kept(was)}. To leave anyway, add --force")
    except BaseException:
        with suppress(YggError):
            client.set_leaving(space=id, is_leaving=False)
        raise
    return was


def _leave_if_kept(client: Operations, id: str, *, force: bool, dry_run: bool) -> Leaving:
    for tries_left in reversed(range(_LEAVING_TRIES)):
        before = client.space_standing(space=id)
        confirmed = _sync(client, [id]).confirmed
        is_last = not (tries_left and confirmed)
        asked = {"space": id, "confirmed": confirmed, "dry_run": dry_run}
        asked |= {"position": before["position"], "chats": before["chats"]}
        asked["force"] = force and is_last
        # Here and not in the daemon, so that the wipe has ended when this returns.
        is_here = not (client.engine_url or dry_run)
        was: Leaving = (
            client.call_here("erase_space", asked)
            if is_here
            else client.call("erase_space", **asked)
        )
        if was["kept_by"] or is_last or (was["local_chats"] and (dry_run or not force)):
            break
    return was


def _sync(client: Operations, spaces: Sequence[str]) -> "_Synced":
    """With the linked machines and the repositories that carry any of these spaces."""
    synced = _Synced([], [])
    places = [each for each in client.repositories() if each["space_id"] in spaces]
    for place in places:
        is_in_sync = False
        if place["kind"] != "bundle" or place["reachable"]:
            option = option_of(place["kind"])
            with suppress(YggError):
                is_in_sync = client.call_here("sync_repositories", {option: place["location"]})[
                    "in_sync"
                ]
        (synced.confirmed if is_in_sync else synced.behind).append(place["location"])
    members = {m for each in client.spaces() if each["id"] in spaces for m in each["machines"]}
    if members and (client.engine_url or client.home.has_peer_list()):
        try:
            peers: list[Peer] = client.post("/sync/reconcile")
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
    if was["state"] == "removed":
        return f"this machine was taken out of {was['name']}, so no member can confirm its copy"
    if was["local_chats"] and (was["machines"] or was["repositories"]):
        return (
            f"no other machine has {was['local_chats']} of the chats of {was['name']}. "
            f"`ygg chats on --sync {shlex.quote(was['name'])}` sends those that may leave"
        )
    if was["away"]:
        return f"{', '.join(was['away'])} did not confirm having all of {was['name']}"
    return f"no other machine or repository is known to keep {was['name']}"
