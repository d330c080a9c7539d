"""What is known about projects: their flags, their merges, and the spaces that claim them.

Each space may hold a record of a project. One that is `claimed` puts new memories in that space.
A record also has the traces of the project's repositories, by which a checkout finds its project.
"""

from collections.abc import Iterable, Set
from copy import deepcopy
from functools import cached_property

from ygg.domain import fences, keys, repository_identity
from ygg.domain.memory import project_key
from ygg.domain.repository_identity import Traces
from ygg.domain.space_rules import REMOTE_RULE, Reach
from ygg.errors import Refusal
from ygg.store.placing import directory
from ygg.store.sqlite.sql import Db
from ygg.system.places.checkouts import digest
from ygg.system.places.projects import GLOBAL, Place
from ygg_sync.space_keys import LOCAL, SHARED, is_named, space_of

KNOWN_REMOTE, SHARED_ROOT, NAME_TAKEN = "known remote", "shared root", "name taken"


class Projects:
    """A project goes by its own name and by every name that was merged into it.

    `place` is where the caller stands, which the spaces' rules are held against. No new text
    goes to the `closed` spaces.
    """

    def __init__(self, db: Db, place: Place | None = None, closed: Set[str] = frozenset()) -> None:
        self.directory = known = directory.of(db)
        self.spaces = known.spaces
        self.closed = known.leaving | closed
        self._place = place
        self._names, self._private, self._merged = known.names, known.private, known.merged
        self._claims, self._records, self._traces = known.claims, known.records, known.traces
        self._traced = known.traced
        self._spaces_of: dict[str, list[str]] = {}
        self._places: dict[str, Place] = {}
        self.here, self.why_here = self.identify(place) if place else (GLOBAL, "")
        self._outer: list[tuple[str, Place]] = []
        while place and (place := place.outer):
            self._outer.append((self.identify(place)[0], place))

    def identify(self, place: Place) -> tuple[str, str]:
        """The project of a place, and why if that is not simply the name that its folder gives."""
        name = place.project or GLOBAL
        if not (self._traces and repository_identity.is_named_by_git(place)):
            return name, ""
        origins = dict.fromkeys((place.origin, place.written_origin))
        if known := [
            each for url in origins for each in self._having(repository_identity.REMOTE + url, name)
        ]:
            return (name, "") if self.same(known[0], name) else (known[0], KNOWN_REMOTE)
        kin = self._having(repository_identity.ROOT + place.root_commit, name)
        kin = [each for each in kin if self._may_join(each, place)]
        own = self.traces_of(name)
        if kin and self.same(kin[0], name):
            return name, ""
        # Memories from before any trace was kept stay with the folder that they were saved in.
        if kin and (any(own) or not self.exists(name)):
            return kin[0], SHARED_ROOT
        if not own.differ_from(place) and (not any(own) or self._may_join(name, place)):
            return name, ""
        return self.longer_name(place), NAME_TAKEN

    def suppose(self, name: str, place: Place) -> None:
        """Answer from now on as if a memory had been saved there. Nothing is written."""
        if self._claims is self.directory.claims:
            shared = self._claims, self._records, self._traces, self._traced
            self._claims, self._records, self._traces, self._traced = deepcopy(shared)
        self._spaces_of.clear()
        for field in repository_identity.fields_of(place):
            self._traced[field].append(name)
        key = project_key(name)
        if not self.claims(name):
            self._claims[key] |= set(self._taking(name, place))
        space = min(filter(is_named, self.claims(name)), default=SHARED)
        record = keys.project_record_key(name, space)
        if record not in self._records[key]:
            self._records[key].append(record)
        seen = self._traces.get(record, (name, ""))[1]
        self._traces[record] = name, "\n".join([seen, *repository_identity.fields_of(place)])
        self._places.clear()

    def longer_name(self, place: Place) -> str:
        names = repository_identity.longer_names(place)
        return next((name for name in names if not any(self.traces_of(name))), names[-1])

    def traces_of(self, name: str) -> Traces:
        """Those in a space that claims it outrank what an outsider saw under the same name."""
        held = [key for each in self.family(name) for key in self.records(each)]
        held = [key for key in held if key in self._traces]
        if any(is_named(space_of(key)) for key in held):
            held = [key for key in held if space_of(key) != SHARED]
        return Traces.of_fields(line for key in held for line in self._traces[key][1].split("\n"))

    def with_remote(self, ending: str) -> list[str]:
        """The projects that have a remote such as `owner/name` or `host/owner/name`."""
        return [
            name
            for name in self._mentioning(ending)
            if any(f"/{each}".endswith(f"/{ending}") for each in self.traces_of(name).remotes)
        ]

    def exists(self, name: str) -> bool:
        return any(map(self.records, self.family(name))) or bool(self.placements(name))

    def placements(self, name: str) -> set[str]:
        """The spaces in which it has memories."""
        placed = self.directory.placements
        return {space for key in self.family(name) for space in placed.get(key, ())}

    def around(self, name: str) -> list[str]:
        """For the submodule that the caller stands in, the projects that contain it."""
        return [outer for outer, _ in self._outer] if self.same(self.here, name) else []

    def in_and_around(self, name: str) -> list[str]:
        """The keys of its names, and of those of the projects around it."""
        return sorted(self._with_merged([name, *self.around(name)]))

    def _mentioning(self, text: str) -> list[str]:
        return sorted({self.resolve(name) for name, seen in self._traces.values() if text in seen})

    def _having(self, field: str, preferred: str) -> list[str]:
        if field in (repository_identity.REMOTE, repository_identity.ROOT):
            return []
        wanted = Traces.of_fields([field])
        found = [
            name
            for name in sorted(set(map(self.resolve, self._traced.get(field, ()))))
            if all(map(frozenset.issubset, wanted, self.traces_of(name)))
        ]
        return sorted(found, key=lambda name: not self.same(name, preferred))

    def _may_join(self, name: str, place: Place) -> bool:
        """Repositories from one template share a root, which must not carry notes across spaces."""
        taking = {id for id, space in self.spaces.items() if space.takes(place)}
        claiming = set(filter(is_named, self.claims(name)))
        if bool(taking) == bool(claiming):
            return not taking or bool(taking & claiming)
        known = self.traces_of(name)
        # A clone that was the space's stays so when its remote is transferred and renamed.
        if claiming and not set(place.former_origins).isdisjoint(map(digest, known.remotes)):
            return True
        return not (place.origin and known.remotes) or known.share_owner_or_name(place.origin)

    def resolve(self, name: str) -> str:
        seen: list[str] = []
        while (key := project_key(name)) in self._merged:
            if key in seen:  # Two machines merged opposite ways while apart.
                return self._names[min(seen[seen.index(key) :])]
            seen.append(key)
            name = self._merged[key]
        return name

    def same(self, one: str, other: str) -> bool:
        return project_key(self.resolve(one)) == project_key(self.resolve(other))

    def place_in(self, name: str) -> Place | None:
        """Where the caller stands, if that is in this project. `global` has no folder."""
        if self._place is None or self.same(name, GLOBAL):
            return None
        places = [(self.here, self._place), *self._outer]
        return next((place for project, place in places if self.same(project, name)), None)

    def family(self, name: str) -> list[str]:
        """The keys of every name that the project goes by."""
        return sorted(self._with_merged([name]))

    def is_private(self, name: str) -> bool:
        return not self._private.isdisjoint(self.family(name))

    def is_local(self, name: str) -> bool:
        return LOCAL in self.claims(name)

    def records(self, name: str) -> list[str]:
        """The keys of this one name's records, in whichever spaces have one."""
        return self._records.get(project_key(name), [])

    def claims(self, name: str) -> set[str]:
        return {space for key in self.family(name) for space in self._claims.get(key, ())}

    def named_spaces(self, name: str) -> list[str]:
        """Those that claim the project or, if none does, those whose rules match it."""
        if claims := self.claims(name) - {LOCAL}:
            return sorted(filter(is_named, claims))
        if self.directory.runner_space in self.spaces:
            return list(self.spaces)
        if self.spaces and name not in self._spaces_of:
            self._spaces_of[name] = self._taking(name, self._seen_from(name))
        return self._spaces_of.get(name, [])

    def space_of(self, name: str) -> str:
        """Where the project's next text goes. Refuses rather than choose between two spaces."""
        if self.is_local(name):
            return LOCAL
        found = self.named_spaces(name)
        if len(found) > 1:
            both = " and ".join(self.spaces[id].name for id in found)
            raise Refusal(
                f"nothing was saved: the spaces {both} both claim the project {name!r}. "
                "Choose one with `ygg space move PROJECT SPACE`"
            )
        if found:
            return LOCAL if found[0] in self.closed else found[0]
        return LOCAL if self.is_in_doubt(name) else SHARED

    def has_left_shared(self, name: str) -> bool:
        """Whether its texts no longer belong there, though older memories may still be there."""
        return bool(self.named_spaces(name)) or self.is_in_doubt(name)

    def is_in_doubt(self, name: str) -> bool:
        """Whether a project that nothing here claims may belong to some named space."""
        if SHARED in self.claims(name):
            return False
        known = self.directory
        is_new_here = SHARED not in self.placements(name) and not self.same(name, GLOBAL)
        if is_new_here and (known.left_at(name) or self.waiting_for(name)):
            return True
        return bool(known.outside) and fences.meets(known.outside, name, self._seen_from(name))

    def waiting_for(self, name: str) -> list[directory.Waiting]:
        """The claims, and the rules that name an owner, that would take it after `space accept`."""
        own = set(map(fences.claim_of, self.family(name)))
        claims = [each for each in self.directory.waiting if each.item in own]
        return claims + [each for each in self.directory.unagreed if self._waits(each, name)]

    def waiting_in(self, space: str) -> dict[str, str]:
        """What waits for `space accept`: each item, and how to show it."""
        known = self.directory
        found = [each for each in known.waiting if each.space == space] + [
            rule
            for rule in known.unagreed
            if rule.space == space and any(self._waits(rule, name) for name in known.placements)
        ]
        return {item: item.replace(":", " ", 1) for _, item in sorted(found)}

    def _waits(self, rule: directory.Waiting, name: str) -> bool:
        matching = self.spaces[rule.space].remotes_matching(self._seen_from(name))
        is_match = rule.item.removeprefix(REMOTE_RULE) in matching
        return is_match and not self.directory.may_take(*rule, self.family(name))

    def _taking(self, name: str, place: Place) -> list[str]:
        may_take, family = self.directory.may_take, self.family(name)
        return [
            id
            for id, space in self.spaces.items()
            if space.has_folder_of(place)
            or any(may_take(id, REMOTE_RULE + r, family) for r in space.remotes_matching(place))
        ]

    def _seen_from(self, name: str) -> Place:
        """Away from the project's folder, its recorded repositories stand in for that."""
        if name not in self._places:
            place = self.place_in(name) or Place()
            if not place.is_checkout:
                known = self.traces_of(name)
                remotes = (*place.remotes, *sorted(known.remotes))
                place = place._replace(remotes=remotes, root_commit=min(known.roots, default=""))
            self._places[name] = place
        return self._places[name]

    def label(self, name: str) -> str:
        """The name of its space, local or not, or of each if several claim it."""
        return ", ".join(self.spaces[id].name for id in self.named_spaces(name)) or SHARED

    def in_space(self, space: str) -> list[str]:
        """The projects that it claims."""
        claimed = (key for key, claims in self._claims.items() if space in claims)
        return sorted({self.resolve(self._names[key]) for key in claimed})

    def reach(self, current: str | None) -> Reach | None:
        """What is seen from a project: its own space, and `global`. None is everything."""
        if not self.spaces:
            return None
        own = self.named_spaces(current) if current else []
        # While a move is under way, some of its memories are still in the space that it leaves.
        earlier = [
            space
            for space in (self.placements(current) & self.spaces.keys() if current else ())
            if self.directory.has_consent(space, fences.claim_of(self.resolve(current or "")))
        ]
        return Reach(
            spaces=tuple(own or (SHARED, LOCAL)),
            except_projects=() if own else self._in_named_spaces,
            projects=tuple(sorted(self._with_merged([GLOBAL, current or GLOBAL]))),
            also_in=(SHARED, LOCAL, *self.named_spaces(GLOBAL), *sorted({*earlier} - {*own})),
        )

    @cached_property
    def _in_named_spaces(self) -> tuple[str, ...]:
        return tuple(sorted(self._with_merged(self.directory.in_named_spaces)))

    def _with_merged(self, names: Iterable[str]) -> set[str]:
        if not self._merged:
            return set(map(project_key, names))
        own = {project_key(self.resolve(name)) for name in names}
        return own | {key for key in self._merged if project_key(self.resolve(key)) in own}

    def hidden_from(self, current: str | None) -> list[str]:
        """The private projects other than the current one and those around it."""
        own = self.in_and_around(current) if current else ()
        return sorted(self._with_merged(self._private).difference(own))

    def kept_apart(self) -> set[str]:
        """The keys of the private and local projects, and of those whose space was left."""
        known = self.directory
        local = (key for key, claims in self._claims.items() if LOCAL in claims)
        candidates = known.placements if known.left_projects else ()
        left = (key for key in candidates if known.left_at(key) and not self.claims(key))
        return self._with_merged([*self._private, *local, *left])

    def flagged(self) -> list[str]:
        return [self._names[key] for key in sorted(self._private | self._claims.keys())]
