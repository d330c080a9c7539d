"""Every known machine, as one list: from the peers, the rosters and the revocations. No I/O."""

import re
from collections.abc import Mapping

import msgspec

from ygg_sync.link.errors import LinkRefusal
from ygg_sync.link.members.peers import SHORTEST_FINGERPRINT_PREFIX, Peer, clean_name
from ygg_sync.roster import Renaming, Roster

_SHOWN_DIGITS = 12


class KnownMachine(msgspec.Struct):
    name: str
    fingerprint: str
    revoked: bool = False
    is_this: bool = False
    direct: bool = False
    through: list[str] = []
    """The other machines that are linked with it."""
    spaces: list[str] = []
    space_ids: list[str] = []
    version: str | None = None
    by_git: bool = False
    """It syncs through a repository."""
    last_contact: float | None = None
    """With this machine, or with a connected peer."""
    unheard: list[str] = []
    """The fingerprints of the revoked machines that it is not known to refuse."""

    @property
    def is_linked(self) -> bool:
        return self.is_this or self.direct or bool(self.through) or self.by_git


def renaming_of(fingerprint: str, rosters: Mapping[str, Roster]) -> Renaming | None:
    found = (each.renamings.get(fingerprint) for each in rosters.values())
    return max(filter(None, found), default=None)


def listed(
    this: KnownMachine,
    peers: Mapping[str, Peer],
    rosters: Mapping[str, Roster],
    revoked: Mapping[str, str],
    space_names: Mapping[str, str],
) -> list[KnownMachine]:
    """This machine first, then by name."""
    own = this.fingerprint
    links: dict[str, set[str]] = {}
    for roster in rosters.values():
        for id, listing in roster.listings.items():
            links.setdefault(id, set()).update(() if roster.is_out(id) else listing.links)
    found = {}
    for id in {own, *peers, *revoked}.union(*(each.machines for each in rosters.values())):
        machine = found[id] = this if id == own else _described(id, peers, rosters, revoked)
        was_in = {s: each for s, each in rosters.items() if id == own or id in each.machines}
        in_some = bool(was_in) and all(id in each.revoked for each in was_in.values())
        machine.revoked = id in revoked or in_some
        machine.space_ids = sorted(
            space
            for space, each in was_in.items()
            if machine.revoked or not (each.is_out(id) or each.is_leaving(id))
        )
        machine.spaces = sorted(space_names.get(space, space) for space in machine.space_ids)
        machine.by_git = any(id in was_in[space].by_git for space in machine.space_ids)
        if not (machine.revoked or machine.is_this):
            heard = set().union(*(each.heard.get(id, ()) for each in rosters.values()))
            machine.unheard = sorted(revoked.keys() - heard)
    for id, machine in found.items():
        others = {other for other, theirs in links.items() if id in theirs} - {own, id}
        machine.through = sorted(found[other].name for other in others if other in found)
    return sorted(found.values(), key=lambda m: (not m.is_this, m.name.casefold(), m.fingerprint))


def name_of(id: str, peers: Mapping[str, Peer], rosters: Mapping[str, Roster]) -> str:
    """Empty if nothing names it."""
    renaming = renaming_of(id, rosters)
    own = (each.listings[id].name for each in rosters.values() if id in each.listings)
    given = (each.entries[id].name for each in rosters.values() if id in each.entries)
    names = [peers[id].name if id in peers else "", renaming.name if renaming else "", *own, *given]
    return next((clean_name(name) for name in names if name), "")


def _described(
    id: str, peers: Mapping[str, Peer], rosters: Mapping[str, Roster], revoked: Mapping[str, str]
) -> KnownMachine:
    listing = next((each.listings[id] for each in rosters.values() if id in each.listings), None)
    return KnownMachine(
        clean_name(revoked.get(id) or name_of(id, peers, rosters) or id[:_SHOWN_DIGITS]),
        id,
        direct=id in peers,
        version=listing.version if listing else None,
        last_contact=peers[id].last_contact if id in peers else None,
    )


def find(machines: list[KnownMachine], name: str) -> KnownMachine:
    """By name or the start of its fingerprint. It never guesses: a revocation is for good."""
    wanted = name.strip().casefold()
    found = [each for each in machines if each.name.casefold() == wanted]
    if not found and len(wanted) >= SHORTEST_FINGERPRINT_PREFIX:
        found = [each for each in machines if each.fingerprint.startswith(wanted)]
    if not found and re.fullmatch("[0-9a-f]{64}", wanted):
        return KnownMachine(wanted[:_SHOWN_DIGITS], wanted)
    if not found:
        known = ", ".join(each.name for each in machines)
        raise LinkRefusal(f"no known machine is called {name[:64]!r}. There are: {known}")
    if len(found) > 1:
        starts = ", ".join(each.fingerprint[:_SHOWN_DIGITS] for each in found)
        raise LinkRefusal(f"several machines are called {name!r}. Give a fingerprint: {starts}")
    return found[0]
