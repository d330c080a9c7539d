"""The machines that this one is linked with, kept in one file beside its key."""

import time
from pathlib import Path

import msgspec

from ygg_certs.code import bracketed, is_host
from ygg_sync import atomic
from ygg_sync.link.errors import LinkError, LinkRefusal
from ygg_sync.link.network import addresses
from ygg_sync.link.tunnels.command import Command
from ygg_sync.roster import Roster
from ygg_sync.space_keys import SHARED

MAX_HOSTS = 12
MAX_NAME_CHARACTERS = 64
SHORTEST_FINGERPRINT_PREFIX = 6


def clean_name(name: str) -> str:
    return "".join(filter(str.isprintable, name)).strip()[:MAX_NAME_CHARACTERS] or "machine"


class Peer(msgspec.Struct, eq=False):
    name: str
    fingerprint: str
    certificate: str
    port: int
    hosts: list[str] = []
    """Hints, the last one that worked first. The pin decides."""
    last_contact: float | None = None
    delivered: int = 0
    """The store's position when the roots were last equal. For display only."""
    via_loopback: bool = False
    """It was paired on this machine or through a tunnel, so it needs no open port."""
    spaces: list[str] = msgspec.field(default_factory=lambda: [SHARED])
    """Those that this machine offers it. The rosters decide; this copy outlives a lost store."""
    offered: list[str] | None = None
    """Those that it offered at the last contact. None until it has said."""
    apart: list[str] = []
    """Spaces that it was once a member of, and that its new pairing left out."""
    withheld: list[str] = []
    """Unshared before rosters had entries. They go into the rosters, and this is then empty."""
    command: Command | None = None
    """This machine runs it to reach the peer. It comes from the person, never from a peer."""
    is_caller: bool = False
    """It runs a command to reach this machine, and cannot be dialed."""
    has_unlinked: bool = False
    """It said that it was unlinking this machine, and has not let it in since."""
    named_at: int = 0
    """When a person chose its name, in milliseconds. Only a later renaming replaces that."""

    def call(self, name: str) -> None:
        if name:
            self.name, self.named_at = name, int(time.time() * 1000)

    @property
    def common(self) -> list[str]:
        """The spaces that the link carries, as of the last contact."""
        return sorted(each for each in self.spaces if self.offered is None or each in self.offered)

    def refuses(self, roster: Roster) -> bool:
        """Whether its end keeps that space off this link. A new member has yet to offer it."""
        is_left_out = self.offered is not None and roster.space not in self.offered
        return self.has_unlinked or (is_left_out and roster.has_taken_up(self.fingerprint))

    @property
    def is_piped(self) -> bool:
        return self.is_caller or self.command is not None

    @property
    def address(self) -> str:
        if self.is_piped:
            return self.command.shown if self.command else "(it calls by a command)"
        return f"{bracketed(self.hosts[0])}:{self.port}" if self.hosts else ""

    def learn_hosts(self, seen_at: str, told: list[str]) -> None:
        """Names stay for good, since they outlast any address."""
        if self.is_piped:
            self.hosts = []
            return
        known = [addresses.plain(seen_at), *told, *self.hosts]
        first, *rest = dict.fromkeys(filter(is_host, known)) or [""]
        rest.sort(key=addresses.is_address)
        self.hosts = [
            host
            for host in (first, *rest)
            if host and (host == first or addresses.is_loopback(host) == self.via_loopback)
        ][:MAX_HOSTS]


class _Saved(msgspec.Struct):
    port: int = 0
    port_setting: int = 0
    loopback_host: str = "127.0.0.1"
    peers: list[Peer] = []


class PeerBook:
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            saved = msgspec.json.decode(path.read_bytes(), type=_Saved)
        except FileNotFoundError:
            saved = _Saved()
        except (OSError, msgspec.DecodeError) as error:
            raise LinkError(
                f"{path} cannot be read ({error}). Move it away and link again"
            ) from None
        self.port = saved.port
        """The port that the peers know this machine by."""
        self.port_setting = saved.port_setting
        self.loopback_host = saved.loopback_host
        self.peers = {peer.fingerprint: peer for peer in saved.peers}

    def save(self) -> None:
        saved = _Saved(self.port, self.port_setting, self.loopback_host, list(self.peers.values()))
        encoded = msgspec.json.encode(saved)
        try:
            atomic.replace(self._path, msgspec.json.format(encoded))
        except OSError as error:
            raise LinkError(f"{self._path} cannot be written: {error.strerror}") from None

    def add(self, peer: Peer) -> Peer:
        """Pairing again replaces the entry. A name that another machine has gets a suffix."""
        others = {key: other for key, other in self.peers.items() if key != peer.fingerprint}
        taken = {other.name.casefold() for other in others.values()}
        peer.name = stem = clean_name(peer.name)
        suffix = 1
        while peer.name.casefold() in taken:
            suffix += 1
            peer.name = f"{stem}-{suffix}"
        self._change_to(self.peers | {peer.fingerprint: peer})
        return peer

    def rename(self, peer: Peer, stamp: int, name: str) -> None:
        peer.name, peer.named_at = name, stamp
        self.add(peer)

    def remove(self, peer: Peer) -> None:
        self._change_to({key: other for key, other in self.peers.items() if other is not peer})

    def find(self, name: str) -> Peer:
        """By name, or by the start of its fingerprint."""
        peers, wanted = list(self.peers.values()), name.casefold()
        found = [peer for peer in peers if peer.name.casefold() == wanted]
        if not found and len(wanted) >= SHORTEST_FINGERPRINT_PREFIX:
            found = [peer for peer in peers if peer.fingerprint.startswith(wanted)]
        if len(found) != 1:
            known = ", ".join(peer.name for peer in peers) or "none"
            raise LinkRefusal(f"no linked machine is called {name!r}. Linked machines: {known}")
        return found[0]

    def _change_to(self, peers: dict[str, Peer]) -> None:
        before, self.peers = self.peers, peers
        try:
            self.save()
        except LinkError:
            self.peers = before
            raise
