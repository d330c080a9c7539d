"""A space's roster: its members, what each says of itself, and the keys that are revoked.

It is one key in each space, which no tombstone can end. It changes only when a member, a link, a
name or a version does, and at most once a day for a machine's addresses. See docs/formats.md.

Invariants:
    - A revocation counts in any change of the key. No later change takes it back.
    - Of a machine's entries, the one with the highest turn counts, whatever the clocks say.
    - It names machines only: never a project, a key or another space.
"""

import re
import time
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from hashlib import sha256
from typing import Annotated, Any, Literal, NamedTuple

import msgspec

from ygg_sync import change, digest, merge
from ygg_sync.change import Change
from ygg_sync.replica import Replica, held_in
from ygg_sync.space_keys import ROSTER_PREFIX, key_in

_FINGERPRINT = "[0-9a-f]{64}"
_FIELD = re.compile(f"([a-z]+):({_FINGERPRINT})(?::({_FINGERPRINT}))?")
# Keeps a change far below the longest line.
_FIELDS_PER_CHANGE = 1000
# At one turn, a share beats a leave that it had not heard of, and an unshare beats both.
_STATES = ("left", "in", "removed")
MAX_ADDRESSES = 8
MET = "met"
"""Marks a link between two members of `shared` that never paired."""

_Text = Annotated[str, msgspec.Meta(max_length=512)]
Fingerprint = Annotated[str, msgspec.Meta(pattern=rf"^{_FINGERPRINT}\Z")]
Turn = Annotated[int, msgspec.Meta(ge=0, le=change.MAX_STAMP)]


class Entry(msgspec.Struct, frozen=True):
    """Whether a machine is a member."""

    turn: Turn
    """One more than that of the entry which it replaces. 0 only fills a gap."""
    state: Literal["left", "in", "removed"]
    name: _Text = ""

    @property
    def order(self) -> tuple[int, int, str]:
        return self.turn, _STATES.index(self.state), self.name


class Listing(msgspec.Struct, frozen=True):
    """What a machine says of itself."""

    name: _Text
    version: _Text
    links: dict[Fingerprint, _Text]
    """Its peers in this space. A value is MET, or means nothing."""
    turn: Turn | None = None
    """That of its entry when it wrote this. None in one from before there were entries."""


class Pairing(NamedTuple):
    """A machine's word that another is one of the same person's. Only in `shared`."""

    signer: str
    machine: str
    at_ms: int
    signature: bytes

    @property
    def field(self) -> dict[str, Any]:
        return {f"paired:{self.signer}:{self.machine}": [self.at_ms, self.signature]}


class Addresses(msgspec.Struct, frozen=True):
    """Where a machine listens. Only hints: its certificate decides."""

    port: Annotated[int, msgspec.Meta(ge=0, le=65535)]
    """0 if none is open."""
    hosts: Annotated[list[_Text], msgspec.Meta(max_length=MAX_ADDRESSES)]
    is_local: bool
    """It keeps its links on loopback."""
    at_ms: Turn = 0


class Renaming(NamedTuple):
    stamp: int
    name: str


class Holder(NamedTuple):
    fingerprint: str
    state: Literal["holds", "pending", "left", "removed"]
    """`pending` is a member that is not known to have the space yet."""
    is_reached: bool
    """A chain of members' links and repositories leads to it."""

    @property
    def is_member(self) -> bool:
        return self.state in ("holds", "pending")

    @property
    def is_cut_off(self) -> bool:
        """It keeps an old copy, which no change reaches."""
        return self.state == "removed" or (self.state == "holds" and not self.is_reached)


class Roster:
    """The fold of a roster's changes. It does not change once it is made."""

    def __init__(self, space: str, changes: Iterable[Change]) -> None:
        self.space, self.key = space, key_of(space)
        self.changes = merge.in_order(each for each in changes if each.key == self.key)
        self.digest = sha256(b"".join(each.id for each in self.changes)).digest()[:8]
        self.entries: dict[str, Entry] = {}
        self.listings: dict[str, Listing] = {}
        self.renamings: dict[str, Renaming] = {}
        self.revoked: set[str] = set()
        self.heard: dict[str, set[str]] = defaultdict(set)
        """For each machine, the revocations that it obeys."""
        self.by_git: set[str] = set()
        """Those that have synced the space through a repository."""
        self.entered_at: dict[str, int] = {}
        """The stamp of each entry."""
        self.certificates: dict[str, bytes] = {}
        self.addresses: dict[str, Addresses] = {}
        self.pairings: set[Pairing] = set()
        """All are kept, so that a forged one hides no real one."""
        self.unlinked: dict[str, int] = {}
        """When each machine was last unlinked."""
        self.unpaired: dict[tuple[str, str], int] = {}
        """When a machine's listing stopped naming a pairing: all that 0.2 kept of an unlink."""
        self._leaving: dict[str, object] = {}
        self._older: set[str] = set()
        for each in self.changes:
            for name, value in each.set.items():
                with suppress(msgspec.ValidationError):
                    self._take(each.stamp, name, value)

    @property
    def machines(self) -> set[str]:
        """All that it has ever named as members."""
        return {*self.entries, *self.listings}

    def turn_of(self, machine: str) -> int:
        return self.entries[machine].turn if machine in self.entries else 0

    def is_member(self, machine: str) -> bool:
        return machine in self.entries and not self.is_out(machine)

    def is_out(self, machine: str) -> bool:
        """It has left, was taken out, or is revoked."""
        entry = self.entries.get(machine)
        return machine in self.revoked or (entry is not None and entry.state != "in")

    def is_leaving(self, machine: str) -> bool:
        """It still syncs, to send its last changes, but nobody may count on its copy."""
        return self._leaving.get(machine, False) is not False and (
            self._leaving[machine] == self.turn_of(machine)
        )

    def has_taken_up(self, machine: str) -> bool:
        """It has written its listing since it last became a member."""
        listing = self.listings.get(machine)
        return listing is not None and (listing.turn or 0) >= self.turn_of(machine)

    def was_unlinked(self, machine: str) -> bool:
        """The last that was heard of it names a link with a member, which that one has ended."""
        peers = self.listings[machine].links if machine in self.listings else ()
        return any(self.is_member(e) and not self.are_linked(machine, e) for e in peers)

    def unlinked_at(self, *machines: str) -> int:
        """The last time that any of them was. -1 if never."""
        return max(self.unlinked.get(each, -1) for each in machines)

    def may_use_git(self, machine: str) -> bool:
        """Releases before 0.3 did not say whether they did."""
        is_unknown = machine in self._older or machine in self.entries.keys() - self.listings.keys()
        return is_unknown or machine in self.by_git

    def holders(
        self,
        own: str,
        links: Collection[str],
        *,
        uses_git: bool,
        revoked: Collection[str] = (),
        strangers: Collection[str] = (),
    ) -> list[Holder]:
        """Who else has the space, as this machine sees it. `links` are its peers in the space.

        A link of one of the `strangers` counts only if it is a pairing.
        """
        states = {each: self._state(each, revoked) for each in self.machines - {own}}
        # One that is leaving still passes changes on.
        relays = {e for e in states if not (self.is_out(e) or e in revoked or self.is_out(own))}
        reached = sorted(relays.intersection(links))
        if uses_git:
            reached += sorted((relays & self.by_git).difference(reached))
        for machine in reached:
            near = self.by_git if machine in self.by_git else set()
            near = near | {
                each
                for each in relays
                if self.are_linked(machine, each)
                if self.are_paired(machine, each) or not (machine in strangers or each in strangers)
            }
            reached += sorted((relays & near).difference(reached))
        return [Holder(each, states[each], each in reached) for each in sorted(states)]

    def _state(
        self, machine: str, revoked: Collection[str]
    ) -> Literal["holds", "pending", "left", "removed"]:
        entry = self.entries.get(machine)
        if self.is_leaving(machine) or (entry and entry.state == "left"):
            return "left"
        if self.is_out(machine) or machine in revoked:
            return "removed"
        return "holds" if self.has_taken_up(machine) else "pending"

    def are_paired(self, one: str, other: str) -> bool:
        """Whether either end lists a link that a person made."""
        ways = (one, other), (other, one)
        return any(self.listings[a].links.get(b, MET) != MET for a, b in ways if a in self.listings)

    def are_linked(self, one: str, other: str) -> bool:
        """Either end can unlink. One that has not got the space yet has not said anything."""
        ours, theirs = self.listings.get(one), self.listings.get(other)
        is_new = not self.has_taken_up(other)
        return bool(ours and other in ours.links and (is_new or (theirs and one in theirs.links)))

    def _take(self, stamp: int, name: str, value: object) -> None:
        if not (found := _FIELD.fullmatch(name)):
            return
        match found.groups():
            case "member", machine, None:
                new = msgspec.convert(value, Entry)
                if machine not in self.entries or new.order > self.entries[machine].order:
                    self.entries[machine], self.entered_at[machine] = new, stamp
            case "machine", machine, None:
                listing = msgspec.convert(value, Listing)
                for peer, mark in self.listings.get(machine, listing).links.items():
                    if mark != MET and peer not in listing.links:
                        self.unpaired[machine, peer] = stamp
                self.listings[machine] = listing
                if listing.turn is None:
                    self._older.add(machine)
            case "leaving", machine, None:
                self._leaving[machine] = value
            case "git", machine, None:
                self.by_git.add(machine)
            case "name", machine, None if isinstance(value, str):
                self.renamings[machine] = Renaming(stamp, value)
            case "revoked", machine, None:
                self.revoked.add(machine)
            case "heard", machine, str(revoked):
                self.heard[machine].add(revoked)
            case other:
                self._take_introduction(other, value)

    def _take_introduction(self, name: tuple[str | Any, ...], value: object) -> None:
        match name:
            case "certificate", machine, None:
                if sha256(certificate := msgspec.convert(value, bytes)).hexdigest() == machine:
                    self.certificates[machine] = certificate
            case "addresses", machine, None:
                self.addresses[machine] = msgspec.convert(value, Addresses)
            case "paired", machine, str(peer):
                signed: tuple[int, bytes] = msgspec.convert(value, tuple[Turn, bytes])
                self.pairings.add(Pairing(machine, peer, *signed))
            case "unlinked", machine, None:
                at_ms = msgspec.convert(value, Turn)
                self.unlinked[machine] = max(at_ms, self.unlinked.get(machine, 0))


def key_of(space: str) -> str:
    return key_in(space, ROSTER_PREFIX, sha256(b"machines 0").hexdigest()[:32])


def read(replica: Replica) -> Roster:
    key = key_of(replica.space)
    held = held_in(replica, [range(digest.bucket_of(key), digest.bucket_of(key) + 1)])
    # A flipped digit in a stored fingerprint must not revoke some other key for good.
    lines = (each.line for each in held if each.key == key and change.id_of(each.line) == each.id)
    return Roster(replica.space, change.parse_shared(lines, replica.space)[0])


def changes_for(
    roster: Roster, fields: dict[str, Any], author: str, at_ms: int = 0
) -> list[Change]:
    """Those that add these fields to it."""
    last = roster.changes[-1].stamp if roster.changes else 0
    stamp = min(change.MAX_STAMP, max(at_ms or int(time.time() * 1000), last + 1))
    ordered = sorted(msgspec.to_builtins(fields, order="sorted").items())
    return [
        change.write(roster.key, stamp, author, dict(ordered[at : at + _FIELDS_PER_CHANGE]))
        for at in range(0, len(ordered), _FIELDS_PER_CHANGE)
    ]


def entering(roster: Roster, machine: str, name: str) -> dict[str, Any]:
    """The field that makes it a member, whatever it was."""
    return {f"member:{machine}": Entry(roster.turn_of(machine) + 1, "in", name)}


def filling_in(roster: Roster, names: dict[str, str]) -> dict[str, Any]:
    """The fields that make members of these machines, unless any entry says otherwise."""
    missing = names.keys() - roster.entries.keys()
    return {f"member:{each}": Entry(0, "in", names[each]) for each in missing}


def removing(roster: Roster, machine: str, name: str) -> dict[str, Any]:
    return {f"member:{machine}": Entry(roster.turn_of(machine) + 1, "removed", name)}


def leaving(roster: Roster, own: str, *, is_leaving: bool) -> dict[str, Any]:
    if roster.is_leaving(own) == is_leaving or own not in roster.machines:
        return {}
    return {f"leaving:{own}": roster.turn_of(own) if is_leaving else False}


def obeying(roster: Roster, own: str, revoked: Collection[str]) -> dict[str, Any]:
    """The fields that pass these revocations on, and say that this machine obeys them."""
    fields = {f"revoked:{each}": True for each in set(revoked) - roster.revoked}
    unheard = {*revoked, *roster.revoked}.difference(roster.heard.get(own, ()))
    return fields | {f"heard:{own}:{each}": True for each in unheard if own in roster.machines}
