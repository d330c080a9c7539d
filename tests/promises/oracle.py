"""The five promises, held against what the machines and repositories really hold."""

from collections import Counter
from itertools import permutations

from tests.promises.model import LOCAL, SHARED, Model, Step, is_named, name_of, space_on


class Broken(Exception):
    def __init__(self, symptom, detail):
        super().__init__(f"{symptom}: {detail}")
        self.symptom = symptom


class Oracle:
    def __init__(self, machines, repositories):
        self.model = Model()
        self.tried_to_leave = set()
        self._machines, self._repositories = machines, repositories
        self._scanned_at = {}

    @property
    def places(self):
        return [*self._machines, *self._repositories]

    def demand(self, is_so, symptom, detail):
        if not is_so:
            raise Broken(symptom, detail)

    def held_on(self, machine):
        """It also takes note of the ids that the machine has made by itself."""
        model, held = self.model, machine.held()
        for each in held.values():
            memory, space = model.memory_of(each), space_on(machine, each.space)
            if each.id in memory.spaces:
                continue
            olds = [id for id in memory.spaces if memory.spaces[id] == space]
            if each.space == LOCAL:
                moved = {step.old for step in memory.steps_of("move")}
                olds += [id for id in moved if model.was_admitted(machine, memory.spaces[id])]
                has_cause = any(model.texts[text].is_stray for text in each.texts)
                self.demand(
                    has_cause or memory.was_relabelled or memory.has_forked or memory.has_branched,
                    "kept-after-move",
                    f"{machine} made {each}, although every text went along",
                )
            memory.spaces[each.id] = space
            memory.steps += [Step("rescue", old, each.id) for old in olds]
        return held

    # After each step

    def check_leaks(self):
        for place in self.places:
            if self._scanned_at.get(place) != place.commits:
                self._scanned_at[place] = place.commits
                for marker in sorted(place.traces()):
                    symptom = self.model.objection(place, self.model.texts[marker])
                    self.demand(not symptom, symptom, f"{place} holds {marker}")

    def check_placement(self, machine, project, name, *, in_checkout, before):
        """A save, or an edit, has put text of this project in the space of that name."""
        model, what = self.model, f"{machine} put text of {project} in {name}"
        if (machine, project) in model.local_projects:
            self.demand(name == LOCAL, "local-project-travels", what)
        elif name == LOCAL:
            self.demand(model.claims(project) or model.rules(project), "kept-local", what)
        elif name == SHARED:
            self.check_not_fenced(machine, project, "saved-in-shared", in_checkout=in_checkout)
        else:
            has_shared = any((m.project, m.space) == (project, SHARED) for m in before.values())
            may = model.may_save_in(machine, project, name, has_shared_memories=has_shared)
            self.demand(may, "saved-in-unchosen-space", what)

    def check_not_fenced(self, machine, project, symptom, *, in_checkout=False):
        if fact := self.model.keeps_out_of_shared(machine, project, in_checkout=in_checkout):
            why = f"{fact.author}'s {fact.kind} for {fact.space}"
            self.demand(False, symptom, f"{machine} shared text of {project} in spite of {why}")

    def check_restored(self, machine, memory, restored):
        model, name, project = self.model, restored["space"], restored["project"]
        space, what = space_on(machine, name), f"{machine} restored {restored}"
        if name == LOCAL:
            return
        if name == SHARED and memory.deletes:
            self.check_not_fenced(machine, project, "restored-in-shared")
        moves = [fact for fact in model.claims(project) if fact.kind == "move"]
        is_chosen = space in model.suitors(project) or (name == SHARED and moves)
        self.demand(space in memory.spaces.values() or is_chosen, "restored-wider", what)
        if not (memory.deletes or any(move.space == space for move in moves)):
            heard = model.heard[machine][space]
            old = machine.label(restored["id"])
            has_left = any(s.old == old and s.fact in heard for s in memory.steps)
            has_returned = any(memory.spaces.get(s.new) == space for s in memory.steps_of("move"))
            self.demand(not has_left or has_returned, "restored-a-move", what)

    def check_plan(self, machine, plan, target, moving, repositories):
        """`moving` are the memories that it should move, and `repositories` are its own."""
        model = self.model
        # What a teammate saved under the same name stays, for as long as their claim waits.
        claims = model.claims(plan["project"])
        theirs = {fact.space for fact in claims if fact.author.person != machine.person}
        moving = [m for m in moving if m.space in plan["sources"] or m.space not in theirs]
        sources = {space_on(machine, each.space) for each in moving}
        if not all(model.is_member(machine, space) for space in sources):
            return
        self.demand(plan["memories"] == len(moving), "preview-count", f"{plan}, for {moving}")
        if not (moving and all(model.knows_members(machine, s) for s in (*sources, target))):
            return

        def holders(space):
            own = {str(each.path) for each in repositories if each.space == space}
            return own | {each.name for each in model.members(space) - {machine}}

        # A repository may be paused, and a member may be out of reach or without the space so far.
        vague = {str(each.path) for each in repositories if model.has_revoked(each.space)}
        for space in (*sources, target):
            vague |= {each.name for each in model.members(space) - model.reached(machine, space)}
        had = [holders(space) for space in sources]
        for part, names in (
            ("gain", holders(target) - set.intersection(*had)),
            ("erase", set.union(*had) - holders(target)),
        ):
            is_true = names - vague == set(plan[part]) - vague
            self.demand(is_true, f"preview-{part}", f"{plan[part]}, not {sorted(names)}")
        once_in = {fact.about for space in sources for fact in model.roster(space)} - {machine}
        unnamed = [
            each
            for each in once_in - model.members(target)
            if any(old.id in each.held() for old in moving)
            if each.name not in plan["erase"] + plan["keep"]
        ]
        self.demand(not unnamed, "preview-keep", f"{plan} leaves out {unnamed}")
        syncing = set.intersection(*had) - vague
        self.demand(syncing.isdisjoint(plan["keep"]), "preview-keep", f"{plan} with {syncing}")

    def check_delivered(self, source, to, space, held):
        """`held` is what the source had before a sync that ended "in sync"."""
        for each in held.values():
            memory = self.model.memory_of(each)
            if space_on(source, each.space) == space and not (memory.steps or memory.deletes):
                lacking = each.texts - to.texts()
                self.demand(not lacking, "false-in-sync", f"{to} lacks {set(lacking)} of {source}")

    # Once all has fallen silent

    def check_silence(self, channels, links):
        """`channels` were found in sync. `links` are the linked pairs that are both there."""
        for machine in self._machines:
            self.held_on(machine)
        self.check_leaks()
        self._check_losses()
        self._check_deletes(channels)
        for machine in self._machines:
            self._check_copies(machine)
            self._check_spaces(machine)
            left_over = machine.traces() - machine.texts()
            self.demand(not left_over, "bytes-remain", f"{machine} has bytes of {left_over}")
        for one, other, space in channels:
            self._check_equal(one, other, space)
        for pair in links:
            for one, other in (pair, pair[::-1]):
                for space in list(self.model.heard[one]):
                    if self.model.must_carry(one, other, space):
                        is_carried = (one, other, space) in channels
                        self.demand(is_carried, "not-carried", f"{space}, from {one} to {other}")

    def check_meeting(self, channels, links, households):
        """Each household is one person's machines that are there, and were paired in `shared`."""
        model = self.model
        for one, other, space in channels:
            is_paired = {one, other} in map(set, links) or other in self._repositories
            is_own = any({one, other} <= set(each) for each in households)
            self.demand(is_paired or is_own, "met-a-stranger", f"{one} and {other}, in {space}")
        for one, other in (pair for each in households for pair in permutations(each, 2)):
            if model.revocation and model.revocation.about.person == one.person:
                continue
            for space in list(model.heard[one]):
                if model.must_carry(one, other, space):
                    is_joined = other in model.reached(one, space)
                    self.demand(is_joined, "not-met", f"{space}, from {one} to {other}")

    def _check_losses(self):
        held = set().union(*(place.texts() for place in self.places))
        lost = [
            each for each, text in self.model.texts.items() if text.is_owed and each not in held
        ]
        self.demand(not lost, "lost", f"{lost} is nowhere")

    def _check_deletes(self, channels):
        model = self.model
        for memory in (each for each in model.memories if each.deletes):
            texts = {marker for marker, text in model.texts.items() if text.memory is memory}
            rescued = {step.new for step in memory.steps_of("rescue")}
            for place, ended in model.deleted_ids(memory, channels, self.places).items():
                if place in self._repositories:
                    ids = {id for id, space in memory.spaces.items() if space == place.space}
                else:
                    ids = {id for id, s in memory.spaces.items() if model.was_admitted(place, s)}
                    alive = ended & place.held().keys()
                    self.demand(not alive, "delete-undone", f"{place} still has {alive}")
                if ended and ids - rescued <= ended and not memory.has_forked:
                    kept = texts & place.texts()
                    self.demand(not kept, "deleted-text-kept", f"{place} still has {kept}")

    def _check_copies(self, machine):
        model = self.model
        copies = Counter((model.memory_of(each), each.space) for each in machine.held().values())
        for (memory, name), count in copies.items():
            may_be_two = name == LOCAL or (memory.has_forked and memory.steps_of("move"))
            what = f"{machine} has {count} of {list(memory.spaces)} in {name}"
            self.demand(count == 1 or may_be_two, "two-copies", what)

    def _check_spaces(self, machine):
        model = self.model
        for summary in machine.client.spaces():
            space = space_on(machine, model.space_names.get(summary["id"], summary["name"]))
            if is_named(space):
                is_in = model.standing(machine, space) not in (None, "leave")
                self.demand(is_in, "holds-unshared-space", f"{machine} has {space}")
            if model.knows_members(machine, space):
                members = model.members(space) - {machine}
                names = {each.name for each in members}
                reached = {each.name for each in members & model.reached(machine, space)}
                listed, cut_off = set(summary["machines"]), set(summary["cut_off"])
                # One that is cut off cannot tell that it has stayed after all.
                unsure = {name for name, tried in self.tried_to_leave if tried == space}
                is_true = reached <= listed <= names <= listed | cut_off | unsure
                self.demand(is_true, "members-listed", f"{machine}: {summary}, for {names}")

    def _check_equal(self, one, other, space):
        def part(machine):
            return {each for each in machine.held().values() if each.space == name_of(space)}

        if other in self._repositories:
            odd = {text for each in part(one) for text in each.texts} ^ other.texts()
        else:
            odd = part(one) ^ part(other)
        self.demand(not odd, "false-in-sync", f"{one} and {other} differ in {space}: {odd}")
