"""Who else holds each space. Every preview, list and refusal asks here."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from ygg.domain import shapes
from ygg.domain.grant import Grant
from ygg.domain.memory import Memory
from ygg.errors import YggError
from ygg.git_sync import status
from ygg.git_sync.records import Records
from ygg.store import tokens
from ygg.store.context import Context, why_lapsed
from ygg.store.placing import rosters
from ygg.store.sqlite.sql import Db
from ygg_sync import machine_key
from ygg_sync.link.errors import LinkError
from ygg_sync.link.members import introductions
from ygg_sync.link.members.peers import PeerBook, name_of
from ygg_sync.roster import Holder
from ygg_sync.space_keys import LOCAL, SHARED


class Reached(NamedTuple):
    """Machines by fingerprint, and repositories by address."""

    syncing: set[str]
    """A change made here gets to these."""
    cut_off: set[str]
    """These keep an old copy."""
    unreached: set[str]
    """Pending members. Any member that meets one passes the space on, perhaps unheard of here."""

    @property
    def readers(self) -> set[str]:
        return self.syncing | self.unreached


class Audience:
    """As far as this machine has heard."""

    def __init__(self, context: Context, db: Db) -> None:
        self._context, self._db = context, db
        self.rosters = rosters.held(db)
        self.own = machine_key.fingerprint(context.home.link)
        try:
            book = PeerBook(context.home.link / "peers.json")
        except LinkError as error:
            raise YggError(str(error)) from None
        self._peers, self._verified = book.peers, book.verified
        self._records = Records(context.home, context.settings).listed()

    def machines(self, space: str) -> list[Holder]:
        if space not in self.rosters:
            return []
        roster, revoked = self.rosters[space], self.rosters[SHARED].revoked
        links = [id for id, peer in self._peers.items() if space not in peer.apart]
        links = [id for id in links if not self._peers[id].refuses(roster)]
        # A machine from before there were entries is only linked if the link carried the space.
        links = [id for id in links if id in roster.entries or space in self._peers[id].spaces]
        uses_git = bool(self.repositories(space, is_paused=False))
        shared, verified = self.rosters[SHARED], self._verified
        links = [
            id
            for id in links
            if not self._peers[id].is_met
            or introductions.may_carry(roster, shared, self.own, id, verified)
        ]
        strangers = introductions.strangers(shared, self.own, verified)
        return roster.holders(
            self.own, links, uses_git=uses_git, revoked=revoked, strangers=strangers
        )

    def repositories(self, space: str, *, is_paused: bool | None = None) -> list[str]:
        return [
            str(each.location)
            for each in self._records
            if each.space == space
            and is_paused
            in (None, self.is_out(space) or bool(status.revoked_users(each, space, self.rosters)))
        ]

    def is_out(self, space: str) -> bool:
        """Whether this machine was taken out of it."""
        return space in self.rosters and self.rosters[space].is_out(self.own)

    def is_own(self, author: str, space: str) -> bool:
        """Whether only this person's machines sign with that name in the space."""
        roster = self.rosters[space]
        named = {id for id, each in roster.listings.items() if each.name == author}
        named |= {id for id, each in roster.entries.items() if each.name == author}
        return bool(named) and all(map(self.rosters[SHARED].is_member, named - {self.own}))

    def of(self, space: str) -> Reached:
        machines = self.machines(space)
        syncing = {each.fingerprint for each in machines if each.is_member and each.is_reached}
        return Reached(
            syncing.union(self.repositories(space, is_paused=False)),
            {each.fingerprint for each in machines if each.is_cut_off}.union(
                self.repositories(space, is_paused=True)
            ),
            {each.fingerprint for each in machines if each.state == "pending"} - syncing,
        )

    def of_move(self, project: str, sources: Collection[str], target: str) -> shapes.Audience:
        before, after = list(map(self.of, sources)), self.of(target)
        had_all = set.intersection(*(each.syncing for each in before)) if before else set()
        had_some = {id for each in before for id in each.syncing}
        may_have = {id for each in before for id in each.cut_off | each.unreached}
        return {
            "gain": self.named(after.readers - had_all)
            + self._gaining_tokens(project, sources, target),
            "erase": self.named(had_some - after.syncing),
            "keep": self.named(may_have - had_some),
        }

    def of_joining(self, project: str, joining: Collection[Memory], target: str) -> list[str]:
        """Who can read these once they are in the project, whether or not their space changes."""
        projects = self._context.projects(self._db)
        others = {each.project for each in joining if not projects.same(each.project, project)}
        opens_up = not projects.is_private(project) and any(map(projects.is_private, others))
        gain = ["agents in other projects"] if opens_up else []
        gain += self._gaining_tokens(project, [LOCAL], target) if opens_up else []
        return gain + [
            f"the token {each.name}"
            for each in (tokens.read(self._context.home) if others else ())
            if each.grant.project and projects.same(each.grant.project, project)
        ]

    def _gaining_tokens(self, project: str, sources: Collection[str], target: str) -> list[str]:
        """One for a project lapses when that moves, and works again when it moves back."""
        projects = self._context.projects(self._db)
        family, was_local = projects.family(project), LOCAL in sources or projects.is_local(project)

        def gains(grant: Grant) -> bool:
            if grant.project:
                is_back = grant.spaces[0] == target and bool(why_lapsed(grant, projects))
                return is_back and not set(grant.project_keys).isdisjoint(family)
            if target == LOCAL or projects.is_private(project):
                return False
            return target in grant.spaces if grant.spaces else was_local

        return [f"the token {e.name}" for e in tokens.read(self._context.home) if gains(e.grant)]

    def lapsing_tokens(self, project: str, target: str) -> list[str]:
        """Those that were made for the project, and will open nothing once it has moved."""
        projects = self._context.projects(self._db)
        return [
            each.name
            for each in tokens.read(self._context.home)
            if each.grant.project and projects.same(each.grant.project, project)
            if each.grant.spaces[0] != target and not why_lapsed(each.grant, projects)
        ]

    def named(self, ids: Iterable[str]) -> list[str]:
        places = {str(each.location) for each in self._records}
        return sorted(
            id if id in places else name_of(id, self._peers, self.rosters) or id[:12] for id in ids
        )
