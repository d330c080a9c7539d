"""Linking and syncing machines: the steps that may need the caller's terminal."""

import socket
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from typing import cast

import msgspec

from ygg.domain.jsontype import Json
from ygg.domain.losses import Loss
from ygg.domain.shapes import Linked, Peer
from ygg.errors import Refusal, YggError
from ygg.operations.table import Operations
from ygg_sync import atomic, machine_key
from ygg_sync.link.errors import LinkError, LinkRefusal
from ygg_sync.link.members.peers import PeerBook
from ygg_sync.link.tunnels import stdio
from ygg_sync.link.tunnels.command import Command, hand_over, handed_file

_CONNECT_S = 5.0

Approve = Callable[[str, list[Loss]], bool]
"""Gets the other machine's name, and the more than ten memories that a first sync would delete."""
Waiting = Callable[[], AbstractContextManager[object]]
"""Entered around each long step, and never around a question: for a progress bar."""


def link(
    client: Operations,
    code: str,
    *,
    name: str = "",
    spaces: Sequence[str] = (),
    host: str = "",
    approve: Approve | None = None,
    waiting: Waiting = nullcontext,
) -> Linked:
    """Pair, in all that the code grants or only in `spaces`, and wait for the first sync.

    `code` may be the words. `host` is then HOST:PORT, where mDNS cannot find the inviter.
    """
    asked = {"code": code, "name": name, "spaces": spaces, "host": host}
    with waiting():
        met = client.post("/sync/link/redeem", asked | {"ask": approve is not None})
    return _settle(client, met, approve, waiting)


def link_via(
    client: Operations,
    command: str = "",
    *,
    ssh: str = "",
    name: str = "",
    spaces: Sequence[str] = (),
    all: bool = False,
    prompts: bool = False,
    approve: Approve | None = None,
    waiting: Waiting = nullcontext,
) -> Linked:
    """Pair with the ygg behind a command prefix, or on an `ssh` host, and wait for the sync.

    With `all`, the link carries every space of both machines.
    With `prompts`, a command that wants a password may ask for it on this terminal.
    """
    if command and ssh:
        raise Refusal("give a command or an ssh host, not both")
    with _as_ygg_errors(), ExitStack() as cleanup:
        given = Command.ssh(ssh) if ssh else Command.prefix(command)
        client.home.create()
        handed = hand_over(given, client.home.link)
        cleanup.callback(atomic.remove, handed_file(client.home.link, handed))
        asked = {"command": handed, "name": name, "spaces": spaces, "all": all}
        asked["ask"] = approve is not None
        with waiting():
            met = client.post("/sync/link/run", asked)
        if "knock" not in met:
            return _settle(client, met, approve, waiting)
        if not prompts:
            raise YggError(f"nothing was linked: {met['error']}")
        # The command runs here, where it can ask, and the daemon pairs through its tunnel.
        caller = cleanup.enter_context(closing(stdio.Caller(given, prompts=True)))
        code = caller.open(msgspec.convert(met["knock"], stdio.Knock)).code
        with waiting():
            met = client.post("/sync/link/run", asked | {"code": code, "port": caller.port})
        peer = _settle(client, met, approve, waiting)
    peer["warnings"].append(
        "the daemon never asks for a password or a touch. While the command needs one, "
        "it syncs only when you run `ygg link --sync`"
    )
    return peer


def sync_peers(
    client: Operations, *, prompts: bool = False, waiting: Waiting = nullcontext
) -> list[Peer]:
    """Reconcile with every linked machine. Check `in_sync` on each."""
    with waiting():
        peers: list[Peer] = client.post("/sync/reconcile")
    for place, peer in enumerate(peers):
        if prompts and peer.get("needs_terminal"):
            peers[place] = _sync_on_terminal(client, peer, waiting)
    return peers


def serve_stdio(client: Operations) -> None:
    """Join the standard streams to the daemon. Only the first request may start it."""

    def answer(knock: stdio.Knock) -> stdio.Welcome:
        try:
            return stdio.Welcome(
                client.post("/sync/link/answer", {"knock": msgspec.to_builtins(knock)})
            )
        except YggError as error:
            return stdio.Welcome(error=str(error), is_refusal=isinstance(error, Refusal))

    def connect() -> socket.socket:
        try:
            host, port = client.post("/sync/link/door", timeout_s=_CONNECT_S, start=False)
        except YggError:
            raise ConnectionRefusedError from None
        return socket.create_connection((host, port), _CONNECT_S)

    # Not `sys.stdout` itself: Python fails at its exit if a thread is writing there.
    with (
        _as_ygg_errors(),
        open(sys.stdin.fileno(), "rb", closefd=False) as incoming,
        open(sys.stdout.fileno(), "wb", buffering=0, closefd=False) as outgoing,
    ):
        stdio.serve(incoming, outgoing, answer, connect)


def _sync_on_terminal(client: Operations, peer: Peer, waiting: Waiting) -> Peer:
    folder, fingerprint = client.home.link, peer["fingerprint"]
    try:
        known = PeerBook(folder / "peers.json").peers.get(fingerprint)
        if not (known and known.command):
            raise Refusal("that machine is no longer linked by a command")
        with closing(stdio.Caller(known.command, prompts=True)) as caller:
            caller.open(stdio.Knock(machine_key.fingerprint(folder)))
            with waiting():
                lent = {"name": fingerprint, "port": caller.port}
                return cast(Peer, client.post("/sync/peers/lend", lent))
    except (LinkError, YggError) as error:
        return {**peer, "error": str(error)}


def _settle(client: Operations, met: Json, approve: Approve | None, waiting: Waiting) -> Linked:
    if approve and "losses" in met:
        met = _ask_first(client, met, approve, waiting)
    told = met.pop("summary", {})
    return cast(Linked, met | client.link_outcome(spaces=met["space_ids"], told=told))


def _ask_first(client: Operations, met: Json, approve: Approve, waiting: Waiting) -> Json:
    is_approved = False
    try:
        is_approved = approve(met["name"], [Loss(*each) for each in met["losses"]])
    finally:
        verdict = {"name": met["fingerprint"], "is_approved": is_approved}
        with waiting():
            settled = client.post("/sync/link/verdict", verdict)
    if is_approved:
        return cast(Json, settled)
    raise Refusal("nothing was linked or deleted")


@contextmanager
def _as_ygg_errors() -> Iterator[None]:
    try:
        yield
    except LinkError as error:
        raise (Refusal if isinstance(error, LinkRefusal) else YggError)(str(error)) from None
