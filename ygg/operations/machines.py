"""Asking the daemon about the known machines, and changing them."""

import shlex
from collections.abc import Sequence
from typing import cast

from ygg.domain.jsontype import Json
from ygg.domain.shapes import Exposed, Machine, Peer, Revoked, Sharing
from ygg.operations.table import Operations
from ygg_sync.git.location import option_of


def invite(
    client: Operations,
    *,
    host: str = "",
    tailscale: bool = False,
    spaces: Sequence[str] = (),
    name: str = "",
    all: bool = False,
) -> Json:
    """A `code`, and `words`, for another machine's `link`. It grants `spaces`, or `shared`.

    With `all`, it grants every space, and offers this machine's settings and repositories.
    """
    asked = {"host": host, "tailscale": tailscale, "spaces": spaces, "name": name, "all": all}
    return cast(Json, client.post("/sync/link/issue", asked))


def wait_for_link(client: Operations) -> Json:
    """Until the last code is used or expires, or its words are spent. Check `linked`."""
    return cast(Json, client.post("/sync/link/wait"))


def cancel_code(client: Operations) -> Json:
    """End the last code, unless it has linked a machine already. Check `cancelled`."""
    return cast(Json, client.post("/sync/link/cancel"))


def unlink(client: Operations, name: str) -> Json:
    return cast(Json, client.post("/sync/peers/remove", {"name": name}))


def peers(client: Operations) -> list[Peer]:
    return cast(list[Peer], client.post("/sync/peers"))


def machines(client: Operations) -> list[Machine]:
    """This one first, then every other that it knows of, linked directly or not."""
    return cast(list[Machine], client.post("/sync/machines"))


def machine(client: Operations, name: str) -> Machine:
    """By its name, or the start of its fingerprint."""
    return cast(Machine, client.post("/sync/machines/find", {"name": name}))


def share_space(client: Operations, space: str, machine: str) -> Sharing:
    """Make a known machine a member. The result's `spaces` are those that now sync with it."""
    return cast(Sharing, client.post("/sync/peers/share", {"space": space, "name": machine}))


def unshare_space(client: Operations, space: str, machine: str) -> Sharing:
    """That machine keeps what it has, and gets nothing more from any member that has heard."""
    return cast(Sharing, client.post("/sync/peers/unshare", {"space": space, "name": machine}))


def rename_machine(client: Operations, name: str, new_name: str) -> Machine:
    """On every machine that knows it. For this one, it also sets `machine_name`."""
    renamed: Machine = client.post("/sync/machines/rename", {"name": name, "new_name": new_name})
    if renamed["is_this"] and not client.engine_url:
        client.settings.set("machine_name", renamed["name"])
    return renamed


def revoke(client: Operations, name: str) -> Revoked:
    """Refuse that machine's key everywhere, for good. Calling it again tells who has heard."""
    revoked: Revoked = client.post("/sync/machines/revoke", {"name": name})
    revoked["repositories"] = [
        Exposed(
            location=each["location"],
            kind=each["kind"],
            encrypted=each["encrypted"],
            paused=each["paused"],
        )
        for each in client.repositories()
        if each["space_id"] in revoked["space_ids"] or not revoked["space_ids"]
    ]
    return revoked


def aftermath(revoked: Revoked) -> list[str]:
    """Who has heard, and what is left to do."""
    name = revoked["name"]
    lines = []
    if heard := revoked["heard"]:
        lines.append(f"It is also refused by: {', '.join(heard)}.")
    if waiting := revoked["not_heard"]:
        lines.append(
            f"Not heard yet: {', '.join(waiting)}. Until its next sync with another machine, "
            f"each still lets {name} in, if they are linked."
        )
    lines += of_introduced(name, revoked["kept"], revoked["parted"])
    lines.append(f"If {name} has an ssh key for your machines, remove it: it could link anew.")
    return lines + [_exposure(name, each) for each in revoked["repositories"]]


def of_introduced(name: str, kept: list[str], parted: list[str]) -> list[str]:
    """What became of the members that only this machine, which is now out, had introduced."""
    lines = []
    if kept:
        lines.append(
            f"Introduced by {name}, and still linked with this machine: {', '.join(kept)}. "
            "Revoke any that is not yours."
        )
    if parted:
        lines.append(
            f"Introduced by {name}, and no longer linked with this machine: {', '.join(parted)}. "
            "To go on syncing with one, pair the two with `ygg link`."
        )
    return lines


def _exposure(name: str, place: Exposed) -> str:
    where = place["location"]
    command = f"ygg sync --{option_of(place['kind'])} {shlex.quote(where)}"
    if place["paused"]:
        new_key = "--rekey" if place["encrypted"] else "--encrypt --repair"
        return (
            f"{where} is paused, since {name} may still use it. Run `{command} {new_key}`, or "
            f"take its access away and run `{command} --resume`."
        )
    if not place["encrypted"]:
        return f"{where} is not encrypted. If {name} can reach it, take that access away."
    return (
        f"{name} may know the passphrase of {where}. "
        f"Unless you have changed it since, run `{command} --rekey`."
    )
