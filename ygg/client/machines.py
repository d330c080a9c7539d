"""Linking, syncing and revoking machines: the steps that need the caller's terminal or settings."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, cast

from ygg.client.dispatcher import Dispatcher
from ygg.domain.jsontype import Json
from ygg.domain.shapes import Exposed, Machine, Peer, Revoked
from ygg.errors import Refusal, YggError

if TYPE_CHECKING:
    from ygg.domain.losses import Loss

Approve = Callable[[str, list["Loss"]], bool]
"""Gets the other machine's name, and the more than ten memories that a first sync would delete."""
Waiting = Callable[[], AbstractContextManager[object]]
"""Entered around each long step, and never around a question: for a progress bar."""


def link(
    client: Dispatcher,
    code: str,
    *,
    name: str = "",
    spaces: Sequence[str] = (),
    host: str = "",
    approve: Approve | None = None,
    waiting: Waiting = nullcontext,
) -> Peer:
    """Pair, in all that the code grants or only in `spaces`, and wait for the first sync.

    `code` may be the words. `host` is then HOST:PORT, where mDNS cannot find the inviter.
    """
    asked = {"code": code, "name": name, "spaces": spaces, "host": host}
    with waiting():
        met = client.post("/sync/link/redeem", asked | {"ask": approve is not None})
    return _settle(client, met, approve, waiting)


def link_via(
    client: Dispatcher,
    command: str = "",
    *,
    ssh: str = "",
    name: str = "",
    spaces: Sequence[str] = (),
    prompts: bool = False,
    approve: Approve | None = None,
    waiting: Waiting = nullcontext,
) -> Peer:
    """Pair with the ygg behind a command prefix, or on an `ssh` host, and wait for the sync.

    With `prompts`, a command that wants a password may ask for it on this terminal.
    """
    from ygg.client import piping

    if command and ssh:
        raise Refusal("give a command or an ssh host, not both")
    with piping.handed_over(client.home, ssh or command, is_ssh=bool(ssh)) as handed:
        asked = {"command": handed, "name": name, "spaces": spaces, "ask": approve is not None}
        with waiting():
            met = client.post("/sync/link/run", asked)
        if "knock" not in met:
            return _settle(client, met, approve, waiting)
        if not prompts:
            raise YggError(f"nothing was linked: {met['error']}")
        with piping.tunnel_to_pair(client.home, handed, met["knock"]) as lent:
            with waiting():
                met = client.post("/sync/link/run", asked | lent)
            peer = _settle(client, met, approve, waiting)
    peer["warnings"].append(
        "the daemon never asks for a password or a touch. While the command needs one, "
        "it syncs only when you run `ygg link --sync`"
    )
    return peer


def sync_peers(
    client: Dispatcher, *, prompts: bool = False, waiting: Waiting = nullcontext
) -> list[Peer]:
    """Reconcile with every linked machine. Check `in_sync` on each."""
    with waiting():
        peers: list[Peer] = client.post("/sync/reconcile")
    for place, peer in enumerate(peers):
        if prompts and peer.get("needs_terminal"):
            peers[place] = _sync_on_terminal(client, peer, waiting)
    return peers


def rename_machine(client: Dispatcher, name: str, new_name: str) -> Machine:
    """On every machine that knows it. For this one, it also sets `machine_name`."""
    renamed: Machine = client.post("/sync/machines/rename", {"name": name, "new_name": new_name})
    if renamed["is_this"] and not client.engine_url:
        client.settings.set("machine_name", renamed["name"])
    return renamed


def revoke(client: Dispatcher, name: str) -> Revoked:
    """Refuse that machine's key everywhere, for good. Calling it again tells who has heard."""
    revoked: Revoked = client.post("/sync/machines/revoke", {"name": name})
    revoked["repositories"] = [
        Exposed(
            location=each["location"],
            kind=each["kind"],
            encrypted=each["encrypted"],
            paused=each["paused"],
        )
        for each in client.run.repositories()
        if each["space_id"] in revoked["space_ids"] or not revoked["space_ids"]
    ]
    return revoked


def _sync_on_terminal(client: Dispatcher, peer: Peer, waiting: Waiting) -> Peer:
    from ygg.client import piping

    try:
        with piping.tunnel_to_peer(client.home, peer["fingerprint"]) as port, waiting():
            lent = {"name": peer["fingerprint"], "port": port}
            return cast(Peer, client.post("/sync/peers/lend", lent))
    except YggError as error:
        return {**peer, "error": str(error)}


def _settle(client: Dispatcher, met: Json, approve: Approve | None, waiting: Waiting) -> Peer:
    if approve is None or "losses" not in met:
        return cast(Peer, met)
    from ygg.domain.losses import Loss

    is_approved = False
    try:
        is_approved = approve(met["name"], [Loss(*each) for each in met["losses"]])
    finally:
        verdict = {"name": met["fingerprint"], "is_approved": is_approved}
        with waiting():
            settled = client.post("/sync/link/verdict", verdict)
    if is_approved:
        return cast(Peer, settled)
    raise Refusal("nothing was linked or deleted")
