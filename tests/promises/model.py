"""What the people chose, and who must have heard of it. The product is never asked for either.

Links also carry news at moments that the model cannot see. So it keeps only what a machine has
surely heard: what it did itself, and what a sync that reported "in sync" must have brought.
A permission counts from the moment anyone gives it. A prohibition binds only those who heard it.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import permutations

SHARED, LOCAL, GLOBAL = "shared", "local", "global"


def space_on(machine, name):
    """Each person has a `shared` of their own, and each machine a `local`."""
    return {SHARED: f"{SHARED} of {machine.person}", LOCAL: f"{LOCAL} on {machine}"}.get(name, name)


def name_of(space):
    return space.split()[0]


def is_named(space):
    return name_of(space) not in (SHARED, LOCAL)


@dataclass(eq=False)
class Fact:
    kind: str
    """Of members: add, unshare, leave, revoke. Of memories: step, delete.

    Of projects: rule, folder rule, accept, move, claim, and a landing, which may have claimed.
    """
    author: object
    space: str
    about: object
    """A machine, the projects that a rule matches, a project, or a memory's id."""
    number: int
    past: frozenset
    """The facts that its author had surely heard."""
    sources: frozenset = frozenset()
    """For a project's move, the spaces that it took memories from."""


@dataclass(eq=False)
class Step:
    """A memory's way from one id to another: a move, rescue, copy or restore."""

    kind: str
    old: str
    new: str | None
    carried: frozenset = frozenset()
    fact: Fact | None = None


@dataclass(eq=False)
class Memory:
    """One saved memory, under all the ids that it has had."""

    spaces: dict = field(default_factory=dict)
    """By id."""
    steps: list = field(default_factory=list)
    deletes: list = field(default_factory=list)
    was_relabelled: bool = False

    def steps_of(self, *kinds):
        return [step for step in self.steps if step.kind in kinds]

    def following(self, id):
        """The ids under which a text that was written under this one may turn up."""
        ways = [(step.old, step.new) for step in self.steps if step.new]
        if self.has_branched:
            pairs = permutations(self.spaces, 2)
            ways += [(old, new) for old, new in pairs if self.spaces[old] == self.spaces[new]]
        found = {id}
        while more := {new for old, new in ways if old in found} - found:
            found |= more
        return found

    @property
    def has_branched(self):
        """Whether it went two ways. Two ids that then meet in one space become one."""
        ways = {(step.old, step.new) for step in self.steps if step.new}
        return len({old for old, _ in ways}) < len(ways)

    @property
    def has_forked(self):
        """Whether a person made a second memory of it, which a delete need not follow."""
        rescued = {step.new for step in self.steps_of("rescue")}
        moved_on = any(step.old in rescued for step in self.steps_of("move"))
        return moved_on or bool(self.steps_of("copy", "restore"))


@dataclass(eq=False)
class Text:
    marker: str
    memory: Memory
    id: str
    removals: list
    """The unshares and revocations that its writer had heard of."""
    may_be_gone: bool = False

    @property
    def is_stray(self):
        """Whether a move may have left it behind."""
        ids = self.memory.following(self.id)
        moves = self.memory.steps_of("move")
        return any(step.old in ids and self.marker not in step.carried for step in moves)

    @property
    def is_owed(self):
        memory = self.memory
        ids = memory.spaces if memory.steps_of("move", "copy") else memory.following(self.id)
        return not (self.may_be_gone or any(fact.about in ids for fact in memory.deletes))


class Model:
    def __init__(self):
        self.facts, self.texts, self.memories = [], {}, []
        self.heard = defaultdict(lambda: defaultdict(set))
        """By machine or repository, and then by the space that carries the fact."""
        self.revocation = None
        """A world has at most one."""
        self.local_projects = set()
        self.space_names = {}
        """By id, since a machine can have a space's roster before its name."""
        self._routes, self._routes_at = [], 0
        self.readers = defaultdict(set)
        """By repository, the machines that have ever synced with it."""

    # News

    def note(self, kind, author, space, about, *, also_in=(), sources=()):
        past = frozenset(self.known_to(author))
        fact = Fact(kind, author, space, about, len(self.facts), past, frozenset(sources))
        self.facts.append(fact)
        for each in (space, *also_in):
            self.heard[author][each].add(fact)
        return fact

    def known_to(self, place):
        return set().union(*self.heard[place].values())

    def of_kind(self, *kinds):
        return [fact for fact in self.facts if fact.kind in kinds]

    def exchange(self, channels):
        """Each is two places and a space, found in sync by one call. Returns whether any learnt."""
        news = [
            (to, space, self.heard[source][space] - self.heard[to][space])
            for one, other, space in channels
            for source, to in ((one, other), (other, one))
        ]
        for to, space, facts in news:
            self.heard[to][space] |= facts
        return any(facts for _, _, facts in news)

    # Members

    def roster(self, space, machine=None):
        facts = self.of_kind("add", "unshare", "leave")
        return [f for f in facts if f.space == space and machine in (None, f.about)]

    def standing(self, machine, space):
        """The kind of the last fact about it there. The world lets no two of them race."""
        return next((fact.kind for fact in reversed(self.roster(space, machine))), None)

    def was_admitted(self, machine, space):
        return space == space_on(machine, LOCAL) or bool(self.roster(space, machine))

    def is_revoked(self, machine, space):
        """Whether the revocation counts there, or may come to."""
        fact = self.revocation
        if not (fact and fact.about is machine):
            return False
        return any(each.about.person == fact.author.person for each in self.roster(space))

    def is_member(self, machine, space):
        if space == space_on(machine, LOCAL):
            return True
        return self.standing(machine, space) == "add" and not self.is_revoked(machine, space)

    def members(self, space):
        return {fact.about for fact in self.roster(space) if self.is_member(fact.about, space)}

    def has_revoked(self, space):
        return any(self.is_revoked(fact.about, space) for fact in self.roster(space))

    def knows_standing(self, machine, space, other):
        return self.heard[machine][space].issuperset(self.roster(space, other)[-1:])

    def knows_members(self, machine, space):
        heard = self.heard[machine][space]
        return (
            self.is_member(machine, space)
            and heard.issuperset(self.roster(space))
            and (not self.has_revoked(space) or self.revocation in heard)
        )

    def note_routes(self, channels):
        """All of them were in sync at once."""
        self._routes, self._routes_at = channels, len(self.facts)

    def reached(self, machine, space):
        """The places that it surely knows a way to."""
        changes = [*self.roster(space), *self.of_kind("revoke")]
        is_current = all(fact.number < self._routes_at for fact in changes)
        pairs = [{one, other} for one, other, each in self._routes if each == space and is_current]
        found = {machine}
        while more := set().union(*(pair for pair in pairs if pair & found)) - found:
            found |= more
        return found

    def must_carry(self, one, other, space):
        """Whether `one` has heard enough to sync the space with `other`."""
        return (
            all(self.is_member(each, space) for each in (one, other))
            and all(self.knows_standing(one, space, each) for each in (one, other))
            and (len(self.roster(space, one)) == 1 or self.knows_standing(other, space, one))
        )

    # Where a project's next text goes

    def claims(self, project):
        return [fact for fact in self.of_kind("claim", "landing", "move") if fact.about == project]

    def rules(self, project):
        return [fact for fact in self.of_kind("rule", "folder rule") if project in fact.about]

    def suitors(self, project):
        """The named spaces that have ever had a reason to take it."""
        facts = self.claims(project) + self.rules(project)
        return {fact.space for fact in facts if is_named(fact.space)}

    def may_save_in(self, machine, project, space, *, has_shared_memories):
        """For a named space."""
        heard = self.heard[machine][space]
        ended = {
            old for f in self.claims(project) if f in heard and space in f.sources for old in f.past
        }
        accepts = [f for f in self.of_kind("accept") if f.author.person == machine.person]
        accepted_at = max((f.number for f in accepts if f.space == space), default=-1)

        def waits(fact):
            is_bold = fact.kind == "folder rule" or project == GLOBAL or has_shared_memories
            return is_bold and fact.author.person != machine.person and fact.number > accepted_at

        reasons = self.rules(project) + [f for f in self.claims(project) if f not in ended]
        return any(fact.space == space and not waits(fact) for fact in reasons)

    def keeps_out_of_shared(self, machine, project, *, in_checkout):
        """The rule or claim of its own person by which this machine must know better."""
        person, known = machine.person, self.known_to(machine)
        moves = [fact for fact in self.claims(project) if fact.kind == "move"]

        def undoes(move, fact):
            if move.author.person == person:
                return not is_named(move.space) and move not in fact.past
            return self.was_admitted(move.author, fact.space) and move not in fact.past

        claims = [fact for fact in self.claims(project) if fact.kind != "landing"]
        standing = [fact for fact in claims if not any(undoes(move, fact) for move in moves)]
        if in_checkout and all(move.space != space_on(machine, SHARED) for move in moves):
            standing += self.rules(project)
        for fact in standing:
            is_own = fact.author.person == person and self.is_member(
                fact.author, space_on(machine, SHARED)
            )
            if is_own and is_named(fact.space) and fact in known:
                return fact
        return None

    # Texts

    def memory_of(self, held):
        return self.texts[min(held.texts)].memory

    def write(self, marker, machine, memory, id):
        space, fact = memory.spaces[id], self.revocation
        removals = [f for f in self.heard[machine][space] if f.kind in ("unshare", "revoke")]
        if fact in self.known_to(machine) and fact.author.person == machine.person:
            removals.append(fact)
        self.texts[marker] = Text(marker, memory, id, removals)

    def objection(self, place, text):
        """Why this machine or repository may not hold the text, as a symptom. None if it may."""
        is_repository, memory = place in self.readers, text.memory
        ids = {
            id
            for id in memory.following(text.id)
            if (
                memory.spaces[id] == place.space
                if is_repository
                else self.was_admitted(place, memory.spaces[id])
            )
        }
        if ids != {text.id}:
            return None if ids else "leak"
        for fact in text.removals:
            if fact.kind == "revoke" and fact.about in self.readers.get(place, [place]):
                return "fed-to-revoked-repository" if is_repository else "reached-revoked"
            if fact.about is place and self.roster(fact.space, place)[-1:] == [fact]:
                return "reached-unshared"
        return None

    def deleted_ids(self, memory, channels, places):
        """By place, the ids that the deletes must have ended once all has fallen silent."""
        spaces, ended = memory.spaces, defaultdict(set)
        for fact in memory.deletes:
            for place in places:
                if fact in self.heard[place][fact.space]:
                    ended[place].add(fact.about)
        ways = [
            ((source, id), (to, id))
            for one, other, space in channels
            for source, to in ((one, other), (other, one))
            for id in spaces
            if spaces[id] == space
        ]
        for step in memory.steps_of("move"):
            for place in places if step.new else ():
                in_both = (
                    all(self.is_member(place, spaces[id]) for id in (step.old, step.new))
                    if place not in self.readers
                    else False
                )
                if in_both and step.fact in self.heard[place][spaces[step.old]]:
                    ways.append(((place, step.old), (place, step.new)))
                    if name_of(spaces[step.new]) != LOCAL:
                        ways.append(((place, step.new), (place, step.old)))
        while more := [b for a, b in ways if a[1] in ended[a[0]] and b[1] not in ended[b[0]]]:
            for place, id in more:
                ended[place].add(id)
        return ended
