"""What a space's roster means for one repository."""

import shlex
from collections.abc import Mapping
from typing import Any

from ygg import __version__
from ygg.git_sync.records import RepositoryRecord
from ygg_sync import roster as rosters
from ygg_sync.roster import Listing, Roster
from ygg_sync.spaces import SHARED


def suspects(record: RepositoryRecord, space: str, held: Mapping[str, Roster]) -> set[str]:
    """The revoked machines that may still use the place."""
    if space not in held:
        return set()
    revoked = held[space].revoked | held[SHARED].revoked
    return set(filter(held[space].may_use_git, revoked)).difference(record.cleared)


def why_paused(record: RepositoryRecord) -> str:
    option = "--bundle" if record.kind == "bundle" else "--repo"
    command = f"ygg sync {option} {shlex.quote(str(record.location))}"
    new_key = "--rekey" if record.known.encryption else "--encrypt --repair"
    return (
        f"it is paused, because a revoked machine may still use it. Run `{command} {new_key}`, "
        f"or take that machine's access away and run `{command} --resume`"
    )


def owed(
    held: Mapping[str, Roster], space: str, own: str, name: str, *, is_joining: bool
) -> dict[str, Any]:
    """What this machine has to say in the roster before it syncs through a repository."""
    roster = held[space]
    fields = rosters.filling_in(roster, {own: name})
    if is_joining and (roster.is_out(own) or roster.is_leaving(own)):
        fields = rosters.entering(roster, own, name)
    turn = fields[f"member:{own}"].turn if fields else roster.turn_of(own)
    listed = roster.listings.get(own)
    if not listed or (listed.turn, listed.version) != (turn, __version__):
        fields[f"machine:{own}"] = Listing(name, __version__, listed.links if listed else {}, turn)
    if own not in roster.by_git:
        fields[f"git:{own}"] = True
    return fields | rosters.obeying(roster, own, held[SHARED].revoked)
