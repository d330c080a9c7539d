"""The machines that this one is linked with and those that it refuses: two files beside its key."""

import time
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Protocol, TypeVar

import msgspec

from ygg_certs.code import bracketed, is_host
from ygg_sync import atomic
from ygg_sync.link.errors import LinkError, LinkRefusal
from ygg_sync.link.network import addresses
from ygg_sync.link.tunnels.command import Command
from ygg_sync.roster import Renaming, Roster
from ygg_sync.space_keys import SHARED

MAX_HOSTS = 12
MAX_NAME_CHARACTERS = 64
SHOWN_DIGITS = 12
_SHORTEST_FINGERPRINT_PREFIX = 6


class _Named(Protocol):
    name: str
    fingerprint: str


_Machine = TypeVar("_Machine", bound=_Named)
_Content = TypeVar("_Content")


def clean_name(name: str) -> str:
    return "".join(filter(str.isprintable, name)).strip()[:MAX_NAME_CHARACTERS] or "machine"


def find(machines: Collection[_Machine], name: str, kind: str) -> _Machine:
    """By name or the start of its fingerprint. It never guesses: a revocation is for good."""
    wanted = name.strip().casefold()
    found = [each for each in machines if each.name.casefold() == wanted]
    if not found and len(wanted) >= _SHORTEST_FINGERPRINT_PREFIX:
        found = [each for each in machines if each.fingerprint.startswith(wanted)]
    if not found:
        known = ", ".join(each.name for each in machines) or "none"
        raise LinkRefusal(f"no {kind} machine is called {name[:64]!r}. There are: {known}")
    if len(found) > 1:
        starts = ", ".join(each.fingerprint[:SHOWN_DIGITS] for each in found)
        raise LinkRefusal(f"several machines are called {name!r}. Give a fingerprint: {starts}")
    return found[0]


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
    is_met: bool = False
    """They never paired: it is a member of `shared` that another one introduced."""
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
        # One that is only met may have had no session since the space was shared.
        is_left_out = not (self.is_met or self.offered is None or roster.space in self.offered)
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


def renaming_of(fingerprint: str, rosters: Mapping[str, Roster]) -> Renaming | None:
    found = (each.renamings.get(fingerprint) for each in rosters.values())
    return max(filter(None, found), default=None)


def name_of(id: str, peers: Mapping[str, Peer], rosters: Mapping[str, Roster]) -> str:
    """Empty if nothing names it."""
    renaming = renaming_of(id, rosters)
    own = (each.listings[id].name for each in rosters.values() if id in each.listings)
    given = (each.entries[id].name for each in rosters.values() if id in each.entries)
    names = [peers[id].name if id in peers else "", renaming.name if renaming else "", *own, *given]
    return next((clean_name(name) for name in names if name), "")


class _Saved(msgspec.Struct):
    port: int = 0
    port_setting: int = 0
    loopback_host: str = "127.0.0.1"
    peers: list[Peer] = []
    nearby: list[bool] = []
    unlinked: dict[str, int] = {}
    verified: frozenset[str] = frozenset()


class PeerBook:
    def __init__(self, path: Path) -> None:
        self._path = path
        saved = _read(path, _Saved, "Move it away and link again") or _Saved()
        self.port = saved.port
        """The port that the peers know this machine by."""
        self.port_setting = saved.port_setting
        self.loopback_host = saved.loopback_host
        self.peers = {peer.fingerprint: peer for peer in saved.peers}
        self.nearby = saved.nearby
        """`port_users` when it was last saved, for the members that outlast their introducer."""
        self.unlinked = saved.unlinked
        """When this machine unlinked each. It outlives a lost store."""
        self.verified = saved.verified
        """See `introductions.Verified`."""

    def save(self) -> None:
        place, peers = (self.port, self.port_setting, self.loopback_host), [*self.peers.values()]
        _write(self._path, _Saved(*place, peers, self.nearby, self.unlinked, self.verified))

    def port_users(self) -> list[bool]:
        """Whether the port is needed on loopback, beyond it, or both. Meeting never widens that."""
        paired = [each for each in self.peers.values() if not each.is_met]
        nearby = {each.via_loopback for each in paired if each.is_caller or not each.command}
        return sorted(nearby.union(self.nearby if len(paired) < len(self.peers) else ()))

    def add(self, peer: Peer) -> None:
        """Pairing again replaces the entry. A name that another machine has gets a suffix."""
        others = {key: other for key, other in self.peers.items() if key != peer.fingerprint}
        taken = {other.name.casefold() for other in others.values()}
        peer.name = stem = clean_name(peer.name)
        suffix = 1
        while peer.name.casefold() in taken:
            suffix += 1
            peer.name = f"{stem}-{suffix}"
        self._change_to(self.peers | {peer.fingerprint: peer})

    def rename(self, peer: Peer, stamp: int, name: str) -> None:
        peer.name, peer.named_at = name, stamp
        self.add(peer)

    def remove(self, peer: Peer) -> None:
        self._change_to({key: other for key, other in self.peers.items() if other is not peer})

    def _change_to(self, peers: dict[str, Peer]) -> None:
        before, self.peers = (self.peers, self.nearby), peers
        self.nearby = self.port_users()
        try:
            self.save()
        except LinkError:
            self.peers, self.nearby = before
            raise


class Revocations:
    """The keys that are refused for good. No change of the store can reach this file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._is_saved = True
        self.names = _read(path, dict[str, str], "Move it away; the store has a copy") or {}
        """By fingerprint."""

    def __contains__(self, fingerprint: object) -> bool:
        return fingerprint in self.names

    def add(self, names: dict[str, str]) -> None:
        """They apply at once, whether or not `save` then works."""
        if names.keys() - self.names.keys():
            self.names, self._is_saved = names | self.names, False

    def save(self) -> None:
        if not self._is_saved:
            _write(self._path, self.names)
            self._is_saved = True


def _read(path: Path, shape: type[_Content], remedy: str) -> _Content | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=shape)
    except FileNotFoundError:
        return None
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise LinkError(f"{path} cannot be read ({error}). {remedy}") from None


def _write(path: Path, content: object) -> None:
    try:
        path.parent.mkdir(atomic.PRIVATE_FOLDER, exist_ok=True)
        atomic.replace(path, msgspec.json.format(msgspec.json.encode(content)))
    except OSError as error:
        raise LinkError(f"{path} cannot be written: {error.strerror}") from None
