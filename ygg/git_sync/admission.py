"""Which space a place carries, and whether this machine may sync that space with it.

The marker decides. `--space` must agree with it, and is the only way to join. A place keeps the
space of its first sync, also while it is empty.
"""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from ygg import __version__
from ygg.domain.losses import losses_of
from ygg.domain.memory import fold
from ygg.domain.space_rules import record_key, space_from
from ygg.git_sync import status
from ygg.git_sync.records import RepositoryRecord
from ygg.system.home import Home
from ygg.system.places import projects
from ygg.system.settings import Settings
from ygg_sync import roster as rosters
from ygg_sync.change import Change, parse_shared
from ygg_sync.git.errors import Declined, Paused, Refused, SyncError
from ygg_sync.git.location import Location
from ygg_sync.git.media import git_dir
from ygg_sync.replica import Replica
from ygg_sync.roster import Listing, Roster, changes_for
from ygg_sync.space_keys import (
    LOCAL,
    MAX_SPACES,
    SHARED,
    called,
    chats_of,
    is_chat,
    is_named,
    is_roster,
)

if TYPE_CHECKING:
    from ygg.git_sync.visit import Request
    from ygg.store.log.replica import StoreHoldings
    from ygg_sync.git.meeting import LinesOf
    from ygg_sync.git.plan import Doomed


class Standing(TypedDict):
    """All that a sync needs to know of a space to tell that this machine has no news."""

    name: str
    root: str
    chats: str
    """The root of its chats."""
    position: int
    revoked: list[str]
    is_enrolled: bool
    """This machine is a member, and has nothing to add to the roster."""


@dataclass
class ThisMachine:
    home: Home
    settings: Settings
    open_store: Callable[[], "StoreHoldings"]
    ask_daemon: Callable[[str], Standing | None] = lambda _: None
    """Opening the store would be most of the time of a sync that has nothing to do."""
    _held: "StoreHoldings | None" = None

    @property
    def held(self) -> "StoreHoldings":
        self._held = self._held or self.open_store()
        return self._held

    def fingerprint(self, *, may_create: bool = False) -> str:
        from ygg_sync import machine_key  # It loads ssl, which an idle sync can do without.

        if may_create:
            return machine_key.load(self.home.link).fingerprint
        return machine_key.fingerprint(self.home.link)

    def standing(self, space: str) -> Standing:
        if not self._held and (answer := self.ask_daemon(space)):
            return answer
        with self.held.snapshot():
            position, _ = self.held.position([])
            root, chats = (self.held.of(each).root() for each in (space, chats_of(space)))
            name, held = self.held.names().get(space, ""), self.held.rosters()
        own = self.fingerprint()
        is_member = bool(own) and space in held and not _is_out(own, held[space])
        return Standing(
            name=name,
            root=str(root),
            chats=str(chats),
            position=position,
            revoked=sorted(status.revoked_in(space, held)) if is_member else [],
            is_enrolled=is_member and not _roster_fields(held, space, own),
        )


class Admission:
    """For one sync with one place."""

    def __init__(self, machine: ThisMachine, record: RepositoryRecord, request: "Request") -> None:
        self.space = record.space
        self.can_ask = request.approve is not None
        self.name = ""
        self.has_joined = False
        self.warnings: list[str] = []
        self._machine = machine
        self._record = record
        self._request = request
        self._must_join = False
        self._their_roster: list[Change] = []
        self.distrusts = False
        self.cleared: set[str] = set()
        """The revoked machines that the place is safe from, if this sync succeeds."""

    def has_no_news(self) -> bool:
        record = self._record
        if record.error or self._request.space is not None:
            return False
        now = self._machine.standing(self.space)
        is_paused = bool(set(now["revoked"]).difference(record.cleared))
        has_written = (now["root"], now["chats"]) != (record.known.root, record.known.chats)
        if is_paused or has_written or not now["is_enrolled"]:
            return False
        self.name = self.name or now["name"]
        return True

    def admit(self, carried: str | None, lines_of: "LinesOf") -> list[Replica]:
        known = self._record.known
        before = known.space or None
        if before and carried and before != carried:
            raise Refused(
                "it carries another space than at the last sync, and nothing was written. "
                "If that is meant, --forget it first"
            )
        if not (self.name and carried in (None, self.space)):
            self.space, self.name = self._choose(carried or before, lines_of)
            if not known.tip and self._record.kind != "synced":
                self._warn_of_code()
        if self._request.runner and self._machine.held.holds_more_than(self.space):
            raise Refused(
                "--runner is for a home that holds nothing else and is no member of the space, "
                "and nothing was synced. Leave it out, or set YGG_HOME to a new folder"
            )
        return [self._machine.held.of(each) for each in (self.space, chats_of(self.space))]

    def meet(self, roster_lines: list[bytes], *, has_new_key: bool, is_empty: bool = False) -> None:
        space, held, options = self.space, self._machine.held.rosters(), self._request
        was_paused = status.revoked_users(self._record, space, held) - self.cleared
        # A newcomer cannot judge the revocations that it first reads of there.
        is_first = not self._record.known.tip and (is_empty or not was_paused)
        is_safe = has_new_key or options.resume or is_first
        is_renewing = options.rekey or (has_new_key and options.repair)
        theirs = parse_shared(roster_lines, space)[0]
        ours = held[space].changes if space in held else []
        # What a revoked machine wrote there could revoke the others in turn.
        self._their_roster = [] if was_paused and (is_renewing or not is_safe) else theirs
        now = Roster(space, [*ours, *self._their_roster])
        suspects = status.revoked_users(self._record, space, {**held, space: now}) - self.cleared
        self.distrusts = bool(suspects) and is_renewing
        own = self._machine.fingerprint()
        is_out = _is_out(own, now)
        if (is_out or (suspects and not is_safe)) and not (options.dry_run or self._must_join):
            self._take_roster()
        if is_out:
            raise Refused(
                f"this machine was taken out of {self.name}, and nothing was synced. It keeps its "
                "copy. A member can share the space with it again"
            )
        if suspects and not is_safe:
            if not options.dry_run:
                self.join()
            raise Paused(status.why_paused(self._record))
        self.cleared |= suspects

    def approves(self, doomed: Iterable["Doomed"]) -> bool:
        approve = self._request.approve
        return not approve or approve(str(self._record.location), losses_of(doomed))

    def join(self) -> None:
        if self._must_join:
            self._machine.held.join([self.space])
            self._must_join, self.has_joined = False, True
        self._take_roster()
        is_runner = self._machine.held.is_runner(self.space, becomes_one=self._request.runner)
        listed = self._machine.held.rosters()[self.space].entries  # A link makes it a member.
        if is_runner and self._machine.fingerprint() not in listed:
            return
        try:
            own = self._machine.fingerprint(may_create=True)
        except ValueError:
            raise SyncError(
                "this machine's key is damaged. Run `ygg link --new-identity`"
            ) from None
        held, name = self._machine.held.rosters(), self._machine.settings.machine_name()
        fields = _roster_fields(held, self.space, own, name, is_joining=self.has_joined)
        if fields:
            self._machine.held.of(self.space).add(changes_for(held[self.space], fields, name), None)

    def follow(self, new: list[Change]) -> None:
        if ended := [each.key for each in new if each.deleted and is_chat(each.key)]:
            self._machine.held.withdraw_handovers(ended)

    def _take_roster(self) -> None:
        known = {each.id for each in self._machine.held.rosters()[self.space].changes}
        if new := [c for c in self._their_roster if is_roster(c.key) and c.id not in known]:
            self._machine.held.of(self.space).add(new, self)
        self._their_roster = []

    def _choose(self, carried: str | None, lines_of: "LinesOf") -> tuple[str, str]:
        wanted = self._request.space
        if wanted is None and carried in (None, SHARED):
            return SHARED, SHARED
        names = self._machine.held.names()
        meant = [] if wanted is None else called(names, wanted)
        if meant == [LOCAL]:
            raise Refused("`local` never leaves this machine. Name another space")
        if carried is None:
            if len(meant) > 1:
                raise Refused(f"several spaces have that name. Give an id: {', '.join(meant)}")
            if not meant:
                raise Refused(
                    f"it holds nothing to join, and there is no space {str(wanted)[:64]!r} here. "
                    "`ygg space list` shows them"
                )
            carried = meant[0]
        if carried in names and (wanted is None or carried in meant):
            return carried, names[carried]
        if wanted is None:
            raise Refused(
                "it carries a space that this machine does not hold, and nothing was written. "
                f"To join, add --space with its name, or its id {carried}"
            )
        name = names.get(carried) or _name_in(carried, lines_of)
        if not called({carried: name}, wanted):
            raise Refused(
                f"it carries the space {name!r}, not {wanted[:64]!r}, and nothing was written. "
                "Each space needs a repository of its own"
            )
        if meant:
            raise Refused(
                f"its space {name!r} is not the one of that name here, and nothing was written. "
                f"Rename yours with `ygg space set`, or join beside it with --space {carried}"
            )
        if sum(map(is_named, names)) >= MAX_SPACES:
            raise Refused(f"a machine holds at most {MAX_SPACES} spaces. Leave one first")
        self._must_join = True
        return carried, name

    def _warn_of_code(self) -> None:
        location = self._record.location
        if not _holds_code(location):
            return
        what = "every shared memory, of all projects" if self.space == SHARED else "the whole space"
        who = "its readers can fetch" if location.kind == "remote" else "`git push --all` publishes"
        warning = f"it holds code, and its branch ygg gets {what}, which {who}"
        if self.space == SHARED:
            warning += (
                ". To share one project, use a space: `ygg space new NAME`, "
                "`ygg space move PROJECT NAME`, then `ygg sync --repo URL --space NAME`"
            )
        if self._request.dry_run or not self._request.confirm:
            self.warnings.append(warning)
        elif not self._request.confirm(f"{location}: {warning}"):
            raise Declined("nothing was changed, here or there")


def _is_out(own: str, roster: Roster) -> bool:
    entry = roster.entries.get(own)
    return own in roster.revoked or (entry is not None and entry.state == "removed")


def _name_in(space: str, lines_of: "LinesOf") -> str:
    key = record_key(space)
    held = [change for change in parse_shared(lines_of(key), space)[0] if change.key == key]
    return space_from(key, fold(held) if held else None).name


def _holds_code(location: Location) -> bool:
    """A remote is known to only if the caller stands in a checkout of it."""
    folder = Path(location.address)
    with suppress(OSError, SyncError):
        if location.kind == "remote":
            here = projects.locate()
            if projects.plain_remote(location.address) not in here.remotes:
                return False
            folder = Path(here.folder)
        upward = folder.parents if location.kind == "remote" else ()
        found = next(filter(None, map(git_dir.find, (folder, *upward))), None)
        return bool(found and git_dir.has_other_work(found))
    return False


def _roster_fields(
    held: Mapping[str, Roster], space: str, own: str, name: str = "", *, is_joining: bool = False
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
