"""A space's roster: its machines, and the keys that are revoked. See docs/formats.md.

It is one key in each space, so that it is found without a search. It changes only when a link, a
name or a version does, or a key is revoked. Nothing that changes by itself belongs in it.

Invariants:
    - A revocation counts in any change of the key. No later change takes it back.
    - A tombstone only moves the roster to its next key, where each machine says its part again.
    - It names machines only: never a project, a key or another space.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Annotated, Any, NamedTuple

import msgspec

from ygg_sync import change, digest, merge
from ygg_sync.replica import Replica, held_in
from ygg_sync.spaces import ROSTER_PREFIX, key_in

_FINGERPRINT = "[0-9a-f]{64}"
_FIELD = re.compile(f"(machine|name|revoked|heard):({_FINGERPRINT})(?::({_FINGERPRINT}))?")
# Keeps a change far below the longest line.
_FIELDS_PER_CHANGE = 1000

_Text = Annotated[str, msgspec.Meta(max_length=512)]


class Listing(msgspec.Struct, frozen=True):
    """What a machine says of itself."""

    name: _Text
    version: _Text
    links: dict[Annotated[str, msgspec.Meta(pattern=rf"^{_FINGERPRINT}\Z")], _Text]
    """Its peers in this space. One that is too old to list itself has its name here."""


class Renaming(NamedTuple):
    stamp: int
    name: str


@dataclass
class Roster:
    key: str
    last_stamp: int = 0
    listings: dict[str, Listing] = field(default_factory=dict)
    too_old: dict[str, str] = field(default_factory=dict)
    """The names of the machines that were ever linked while on release 0.1."""
    renamings: dict[str, Renaming] = field(default_factory=dict)
    revoked: set[str] = field(default_factory=set)
    heard: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """For each machine, the revocations that it obeys."""

    @property
    def members(self) -> set[str]:
        return {*self.listings, *self.too_old}.union(
            *(each.links for each in self.listings.values())
        )

    def _take(self, stamp: int, name: str, value: object) -> None:
        if not (found := _FIELD.fullmatch(name)):
            return
        match found.groups():
            case "machine", machine, None:
                with suppress(msgspec.ValidationError):
                    listing = self.listings[machine] = msgspec.convert(value, Listing)
                    self.too_old |= {peer: label for peer, label in listing.links.items() if label}
            case "name", machine, None if isinstance(value, str):
                self.renamings[machine] = Renaming(stamp, value)
            case "revoked", machine, None:
                self.revoked.add(machine)
            case "heard", machine, str(revoked):
                self.heard[machine].add(revoked)


def read(replica: Replica) -> Roster:
    for generation in itertools.count():
        digits = sha256(b"machines %d" % generation).hexdigest()[:32]
        roster = Roster(key_in(replica.space, ROSTER_PREFIX, digits))
        bucket = digest.bucket_of(roster.key)
        held = held_in(replica, [range(bucket, bucket + 1)])
        # A flipped digit in a stored fingerprint must not revoke some other key for good.
        lines = (h.line for h in held if h.key == roster.key and change.id_of(h.line) == h.id)
        changes, _ = change.parse_shared(lines, replica.space)
        if not any(each.deleted for each in changes):
            break
    for each in merge.in_order(changes):
        roster.last_stamp = each.stamp
        for name, value in each.set.items():
            roster._take(each.stamp, name, value)
    return roster


def revoked_in(rosters: Iterable[Roster]) -> set[str]:
    return {fingerprint for roster in rosters for fingerprint in roster.revoked}


def rename(replica: Replica, fingerprint: str, renaming: Renaming, author: str) -> None:
    _write(replica, read(replica), {f"name:{fingerprint}": renaming.name}, renaming.stamp, author)


class Clerk:
    """Writes what one machine owes a roster, and nothing if it is all there."""

    def __init__(self) -> None:
        self._stated: dict[str, Listing] = {}

    def update(
        self, replica: Replica, own: str, listing: Listing, revoked: Collection[str], now_ms: int
    ) -> None:
        """`own` is this machine's fingerprint. It is listed only where it has had a link."""
        roster = read(replica)
        fields: dict[str, Any] = {f"revoked:{each}": True for each in set(revoked) - roster.revoked}
        if (listed := roster.listings.get(own)) or listing.links:
            # Two copies of one home would otherwise correct each other for ever.
            if listed is None or listing not in (listed, self._stated.get(roster.key)):
                fields[f"machine:{own}"] = msgspec.to_builtins(listing, order="sorted")
            fields |= {f"heard:{own}:{each}": True for each in set(revoked) - roster.heard[own]}
        _write(replica, roster, fields, now_ms, listing.name)
        self._stated[roster.key] = listing


def _write(
    replica: Replica, roster: Roster, fields: dict[str, Any], now_ms: int, author: str
) -> None:
    stamp = min(change.MAX_STAMP, max(now_ms, roster.last_stamp + 1))
    ordered = sorted(fields.items())
    changes = [
        change.write(roster.key, stamp, author, dict(ordered[at : at + _FIELDS_PER_CHANGE]))
        for at in range(0, len(ordered), _FIELDS_PER_CHANGE)
    ]
    if changes:
        replica.add(changes, None)
