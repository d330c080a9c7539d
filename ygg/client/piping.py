"""What this process does for a link by command: hand it over, run it on a terminal, answer it."""

import socket
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager

import msgspec

from ygg.client.dispatcher import Dispatcher
from ygg.domain.jsontype import Json
from ygg.errors import Refusal, YggError
from ygg.system.home import Home
from ygg_certs.identity import Identity
from ygg_sync import atomic
from ygg_sync.link.errors import LinkError, LinkRefusal
from ygg_sync.link.members.peers import PeerBook
from ygg_sync.link.tunnels import command, stdio
from ygg_sync.link.tunnels.command import Command

_CONNECT_S = 5.0


@contextmanager
def _as_ygg_errors() -> Iterator[None]:
    try:
        yield
    except LinkError as error:
        raise (Refusal if isinstance(error, LinkRefusal) else YggError)(str(error)) from None


@contextmanager
def handed_over(home: Home, text: str, *, is_ssh: bool) -> Iterator[str]:
    """The name by which the daemon finds the command."""
    with _as_ygg_errors():
        given = Command.ssh(text) if is_ssh else Command.prefix(text)
    home.create()
    name = command.hand_over(given, home.link)
    try:
        yield name
    finally:
        atomic.remove(command.handed_file(home.link, name))


@contextmanager
def tunnel_to_pair(home: Home, handed: str, knock: Json) -> Iterator[Json]:
    """Runs the command here, where it can ask. Yields what the daemon needs to use it."""
    caller = stdio.Caller(command.handed(home.link, handed), prompts=True)
    with _as_ygg_errors(), closing(caller):
        code = caller.open(msgspec.convert(knock, stdio.Knock)).code
        yield {"code": code, "port": caller.port}


@contextmanager
def tunnel_to_peer(home: Home, fingerprint: str) -> Iterator[int]:
    with _as_ygg_errors():
        peer = PeerBook(home.link / "peers.json").peers.get(fingerprint)
        if not (peer and peer.command):
            raise Refusal("that machine is no longer linked by a command")
        with closing(stdio.Caller(peer.command, prompts=True)) as caller:
            caller.open(stdio.Knock(Identity.load(home.link / "identity.pem").fingerprint))
            yield caller.port


def serve_stdio(client: Dispatcher) -> None:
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
