"""The rosters of this machine's spaces, kept with the directory."""

import os
from pathlib import Path

from ygg.store.log import changes
from ygg.store.placing import directory
from ygg.store.sqlite import state
from ygg.store.sqlite.sql import Db
from ygg_sync import machine_key
from ygg_sync.change import Change
from ygg_sync.roster import Roster, key_of
from ygg_sync.space_keys import LOCAL, SHARED, space_of

_VERSION = ("rosters", "version")


def held(db: Db) -> dict[str, Roster]:
    """By space, `shared` first."""
    known, version = directory.of(db), state.get(db, *_VERSION)
    read_at, rosters = known.rosters
    if not rosters or read_at != version:
        spaces = [SHARED, *known.spaces]
        found = changes.of_keys(db, map(key_of, spaces))
        rosters = {each: _roster(each, found.get(key_of(each), []), rosters) for each in spaces}
        known.rosters = version, rosters
    return rosters


def _roster(space: str, held: list[Change], earlier: dict[str, Roster]) -> Roster:
    """The earlier one if it is unchanged, since it keeps what was worked out from it."""
    old = earlier.get(space)
    is_same = old and {each.id for each in old.changes} == {each.id for each in held}
    return old if old and is_same else Roster(space, held)


def renew_version(db: Db) -> None:
    """They have their own, since a pairing changes them often, and no project with them."""
    state.put(db, *_VERSION, os.urandom(12).hex())


def closed_to(db: Db, key_folder: Path) -> set[str]:
    """The named spaces that this machine was taken out of. It still has its copy."""
    if not directory.of(db).spaces:
        return set()
    suspect = [r for id, r in held(db).items() if id != SHARED and any(map(r.is_out, r.entries))]
    own = machine_key.fingerprint(key_folder) if suspect else ""
    return {roster.space for roster in suspect if roster.is_out(own)}


def writer_still_holds(db: Db, change: Change) -> bool:
    """Whether the machine that wrote it is still a member. Only its name tells which that was."""
    if (space := space_of(change.key)) == LOCAL or not (roster := held(db).get(space)):
        return False
    named = [id for id, listing in roster.listings.items() if listing.name == change.node]
    return bool(named) and not any(roster.is_out(id) or roster.is_leaving(id) for id in named)


def with_namesakes(db: Db, name: str) -> set[str]:
    """The spaces in which several machines have or had this name."""
    return {
        space
        for space, roster in held(db).items()
        if sum(listing.name == name for listing in roster.listings.values()) > 1
    }


def is_own_name(db: Db, space: str, name: str, own_name: str) -> bool:
    """Whether only this person's machines sign with that name in the space."""
    rosters = held(db)
    listings = rosters[space].listings if space in rosters else {}
    named = [id for id, each in listings.items() if each.name == name]
    others = [id for id in named if id not in rosters[SHARED].listings]
    is_known = any(each.name == name for each in rosters[SHARED].listings.values())
    # A machine that has never linked one of its own is not in the roster of `shared`.
    is_listed = any(each.name == own_name for each in rosters[SHARED].listings.values())
    return (is_known or name == own_name) and len(others) <= (name == own_name and not is_listed)
