"""Two people and their machines, doing at random what the product offers, under an oracle.

`python -m tests.promises.world FIRST COUNT` runs those seeds, and prints each that fails.
A seed fixes the choices. Ids and the order of frames still vary, so a failure may take a few runs.
"""

import logging
import os
import random
import sys
import tempfile
import traceback
from collections import Counter, defaultdict
from contextlib import ExitStack, contextmanager, suppress
from itertools import combinations, pairwise
from pathlib import Path
from unittest import mock

from tests.promises.machines import Loop, Machine, Repository, SyncedFolder, marker
from tests.promises.model import GLOBAL, LOCAL, SHARED, Memory, Step, is_named, name_of, space_on
from tests.promises.oracle import Broken, Oracle
from tests.support import checkouts
from ygg.errors import Refusal, YggError
from ygg.search.analysis import analyse
from ygg.store.store import Store
from ygg.system.home import Home
from ygg.system.places import projects

STEPS = 36
# Each project's folder, and the owner of its remote.
_CHECKOUTS = {
    "billing": ("jobs", "github.com/acme"),
    "api": ("code", "github.com/acme"),
    "blog": ("code", "gitlab.com/home"),
}
_PROJECTS = [*_CHECKOUTS, GLOBAL]
_SPACE_NAMES = ["team", "work", "club"]
_WEIGHTS = {
    "save": 14,
    "edit": 12,
    "delete": 5,
    "move_project": 9,
    "move_memory": 4,
    "race": 6,
    "new_space": 3,
    "add_rule": 3,
    "accept": 1,
    "share": 6,
    "unshare": 3,
    "leave": 3,
    "invite": 1,
    "join_repository": 2,
    "revoke": 2,
    "back_up": 1,
    "restore": 3,
    "go": 4,
    "meet": 8,
    "come": 5,
    "sync": 4,
    "settle": 5,
}
# News crosses at most five links, and a rescue or a delete that it causes crosses them again.
_MOST_ROUNDS = 20


class Template:
    """What all seeds share: an empty store, and the checkouts."""

    def __init__(self, folder):
        self.folder, self.database = folder, folder / "empty.sqlite"
        Store(self.database, analyse).close()
        folders = {None: folder / "elsewhere"}
        folders[None].mkdir()
        for name, (parent, owner) in _CHECKOUTS.items():
            folders[name] = checkouts.repository(folder / parent / name, f"https://{owner}/{name}")
        home = Home(folder / "home")
        self.places = {
            name: projects.locate(path, home=home, environ={}, git_wait_s=60)
            for name, path in folders.items()
        }


class World:
    """A step is a method that `_WEIGHTS` names. One that finds nothing to do logs nothing."""

    def __init__(self, seed, folder, template):
        self.random, self.log = random.Random(seed), []
        self.folder, self.template, self.loop = folder, template, Loop()
        self.machines, self.repositories, self.spaces = [], [], []
        self.oracle = Oracle(self.machines, self.repositories)
        self.model, self.demand = self.oracle.model, self.oracle.demand
        self.links, self.backed_up, self.errors = [], [], []
        self.households = defaultdict(set)
        """By person, the machines that are paired with another of theirs."""
        self.contested = None
        """While it is set, a step picks this memory if it can."""
        self.visits = {}
        """By machine and repository: their state after the last sync, and whether it succeeded."""

    def run(self):
        self.set_up()
        # Each world favours some steps, so that rare ones also come in a row.
        weights = [weight * self.random.choice((0.3, 1, 1, 3)) for weight in _WEIGHTS.values()]
        end = len(self.log) + STEPS
        while len(self.log) < end:
            getattr(self, self.random.choices(list(_WEIGHTS), weights)[0])()
            self.loop.take_turns(self.random.choice((0, 0, 5, 40)))
            self.oracle.check_leaks()
            self.demand(not self.errors, "raised", self.errors)
        while any(not each.runtime for each in self.machines):
            self.come()
        self.settle()
        self.demand(not self.errors, "raised", self.errors)

    def close(self):
        for machine in self.machines:
            machine.close()
        self.loop.take_turns(5)
        self.loop.close()

    def set_up(self):
        mine, theirs = self.random.choice([(3, 0), (2, 1), (3, 1), (3, 1), (2, 2), (3, 2), (4, 2)])
        for person, names in (
            ("me", ["laptop", "hub", "desk", "nas"][:mine]),
            ("them", ["mate", "tower"][:theirs]),
        ):
            own = [Machine(self.folder / name, person, self.loop, self.template) for name in names]
            self.machines += own
            for machine in own:
                machine.come()
                self.model.note("add", machine, space_on(machine, SHARED), machine)
            is_mesh = self.random.random() < 0.4
            by_git = len(own) > 1 and self.random.random() < 0.3
            for one, other in combinations(own, 2) if is_mesh else pairwise(own):
                if not (by_git and other is own[-1]):
                    self._link(one, other, space_on(one, SHARED))
            for machine in own[-2:] if by_git else ():
                self._join(machine, space_on(machine, SHARED))
        self.settle()
        founder = self.random.choice(self.machines[:mine])
        self._new_space(founder, like=self.random.choice([None, space_on(founder, SHARED)]))
        if theirs and self.random.random() < 0.3:
            self._join(founder, "team")
            self._join(self.machines[mine], "team")
        elif theirs:
            self._link(founder, self.machines[mine], "team")
        if self.random.random() < 0.5:
            self._new_space(founder, like=space_on(founder, SHARED))
        for _ in range(4):
            self.save()
        self.settle()
        self.back_up()
        self.move_project(founder)

    # Memories

    def save(self):
        machine, project = self._any(self.machines), self._any(_PROJECTS)
        checkout, text = self._checkout(project), marker(len(self.model.texts))
        before = self.oracle.held_on(machine)
        self._say(f"{machine} saves {text} in {project}" + self._where(checkout))
        try:
            saved = machine.client_in(checkout).remember(f"Note {text}", project=project)
        except Refusal as error:
            return self._refused(error, "save-refused", len(self.model.suitors(project)) > 1)
        name = self._landed(machine, saved)
        self.oracle.check_placement(machine, project, name, in_checkout=checkout, before=before)
        memory = Memory({saved["id"]: space_on(machine, name)})
        self.model.memories.append(memory)
        self.model.write(text, machine, memory, saved["id"])
        self._note_claim(machine, project, name)

    def edit(self, machine=None, space=None):
        machine, old = self._any_memory(machine, space)
        if not old:
            return
        checkout, text = self._checkout(old.project), marker(len(self.model.texts))
        before, project = self.oracle.held_on(machine), old.project
        self._say(f"{machine} edits {_short(old)} to {text}" + self._where(checkout))
        try:
            new = machine.client_in(checkout).edit(old.plain_id, f"Note {text}")
        except Refusal as error:
            # A rule can send the edit to a space where the memory has been, and was deleted.
            is_gone = "was deleted" in str(error) and self.model.memory_of(old).deletes
            is_contested = len(self.model.suitors(project)) > 1
            return self._refused(error, "edit-refused", is_gone or is_contested)
        name, memory = self._landed(machine, new), self.model.memory_of(old)
        if name != old.space:
            self.oracle.check_placement(machine, project, name, in_checkout=checkout, before=before)
            self._note_claim(machine, project, name)
        elif name == SHARED:
            self.oracle.check_not_fenced(machine, project, "edited-in-shared", in_checkout=checkout)
        self._note_new_id(machine, old, new)
        self.model.write(text, machine, memory, new["id"])

    def delete(self, machine=None):
        machine, old = self._any_memory(machine)
        if not old:
            return
        self._say(f"{machine} deletes {_short(old)}")
        machine.client.delete(old.plain_id)
        self.demand(old.id not in machine.held(), "false-delete", old)
        memory = self.model.memory_of(old)
        made = {step.new for step in memory.steps_of("rescue", "copy", "restore")}
        if old.space == LOCAL and old.id in made:
            for text in map(self.model.texts.get, old.texts):
                text.may_be_gone |= text.is_stray or name_of(memory.spaces[text.id]) == LOCAL
        else:
            space = memory.spaces[old.id]
            memory.deletes.append(self.model.note("delete", machine, space, old.id))

    def move_memory(self, machine=None):
        machine, old = self._any_memory(machine)
        if not old:
            return
        project, before = self._any(_PROJECTS), self.oracle.held_on(machine)
        name = self._any([None, None, SHARED, LOCAL, *self._spaces_of(machine)])
        self._say(f"{machine} gives {_short(old)} the project {project} and the space {name}")
        try:
            new = machine.client.edit(old.plain_id, project=project, space=name)
        except Refusal as error:
            return self._refused(error)
        landed = self._landed(machine, new)
        is_as_asked = new["project"] == project and (name or landed) in (landed, SHARED)
        self.demand(is_as_asked and (name != SHARED or not is_named(landed)), "false-move", new)
        if not name and landed not in (old.space, LOCAL):
            has_shared = any((m.project, m.space) == (project, SHARED) for m in before.values())
            may = self.model.may_save_in(machine, project, landed, has_shared_memories=has_shared)
            self.demand(may, "moved-to-unchosen-space", new)
        if landed != old.space:
            self._note_claim(machine, project, landed)
        self.model.memory_of(old).was_relabelled = True
        self._note_new_id(machine, old, new)

    def move_project(self, machine=None):
        machine, some = self._any_memory(machine)
        if not some:
            return
        project = some.project
        name = self._any([SHARED, LOCAL, *self._spaces_of(machine) * 3])
        target, is_local = space_on(machine, name), (machine, project) in self.model.local_projects
        self._say(f"{machine} moves {project} to {name}")

        def to_move(held):
            staying = (name,) if is_local else (name, LOCAL)
            return [m for m in held.values() if m.project == project and m.space not in staying]

        plan = machine.client.plan_move(project, name)
        own = [repository for each, repository in self.visits if each is machine]
        moving, sources = to_move(self.oracle.held_on(machine)), set()
        self.oracle.check_plan(machine, plan, target, moving, own)

        @contextmanager
        def watch():
            before = self.oracle.held_on(machine)
            yield
            after = machine.held()
            moving[:] = [each for each in moving if each in after.values()]
            for old in (each for each in before.values() if each.id not in after):
                is_chosen = old in to_move(before) or old.space == name
                self.demand(is_chosen, "moved-unchosen-memory", old)
                memory = self.model.memory_of(old)
                sources.update({memory.spaces[old.id]} - {target})
                kin = [m for m in after.values() if self.model.memory_of(m) is memory]
                for id in [each.id for each in kin if each.space == name] or [None]:
                    self._note_step("move", machine, old, id, target)

        with mock.patch.object(machine, "watch", watch):
            machine.client.move_project(project, name)
        stayed = [each for each in moving if each.space in plan["sources"]]
        self.demand(not stayed, "false-move", f"{stayed} stayed")
        self.model.note("move", machine, target, project, also_in=sources, sources=sources)
        self.model.local_projects.discard((machine, project))
        if name == LOCAL:
            self.model.local_projects.add((machine, project))
        machine.keep_up()

    def race(self):
        """One machine is away, while it and then another each change the same memory."""
        absent, self.contested = self._any_memory()
        if not self.contested:
            return
        self.go(absent)
        moves = [self.move_project, self.move_project, self.move_memory]
        self._any([self.edit, self.edit, self.delete, *moves])(absent)
        rivals = [m for m in self.machines if m is not absent and self.contested.id in m.held()]
        if rival := self._any(rivals):
            self._any([self.edit, self.delete, *moves, *moves])(rival)
        if self.random.random() < 0.5:
            self.come(absent)
            self.settle()
            self._any([self.edit, self.delete, self.move_project])(rival)
        self.contested = None

    def back_up(self):
        machine = self._any(self.machines)
        if machine.held():
            self._say(f"{machine} backs up")
            with suppress(YggError):
                machine.client.backup(self.folder / f"backups of {machine}")
                self.backed_up.append(machine)

    def restore(self):
        if not (machine := self._any(self.backed_up)):
            return self.back_up()
        self._say(f"{machine} restores all")
        self.oracle.held_on(machine)
        preview = machine.client.restore(all=True, dry_run=True)["memories"]
        done = machine.client.restore(all=True)["memories"]
        self.demand(preview == done, "preview-restore", f"{preview}, and then {done}")
        for each in done:
            self.log[-1] += f" -> {each['content']} in {each['space']}"
            held = machine.held().get(machine.label(each["new_id"]))
            self.demand(held and held.space == each["space"], "false-restore", each)
            memory = self.model.memory_of(held)
            self.oracle.check_restored(machine, memory, each)
            memory.steps += [Step("restore", old, held.id) for old in memory.spaces]
            memory.spaces[held.id] = space_on(machine, held.space)
            if is_named(held.space):
                self.model.note("landing", machine, held.space, held.project)

    # Spaces

    def new_space(self):
        machine = self._any(self._trusted())
        if len(self.spaces) < len(_SPACE_NAMES):
            known = [space_on(machine, SHARED), *self._spaces_of(machine)]
            known = [
                each
                for each in known
                if self.model.knows_members(machine, each)
                if self.model.members(each) <= self.model.reached(machine, each)
            ]
            self._new_space(machine, like=self._any([None, *known]))

    def add_rule(self):
        machine, space = self._any_member()
        if space:
            kind, matched, rule = self._any_rule()
            self._say(f"{machine} gives {space} a {kind} for {matched}")
            machine.client.set_space(space, **rule)
            self._note_rule(machine, space, kind, matched)

    def accept(self):
        machine, space = self._any_member()
        if space:
            self._say(f"{machine} accepts what waits in {space}")
            with suppress(Refusal):
                machine.client.accept_space(space)
                self.model.note("accept", machine, space, None)

    def share(self):
        machine, space = self._any_member(is_there=True)
        known = [
            other
            for other in self._outsiders(machine, space)
            if other.person == machine.person or other in self._peers(machine)
        ]
        if other := self._any(known):
            self._say(f"{machine} shares {space} with {other}")
            machine.client.share_space(space, other.name)
            self.model.note("add", machine, space, other)

    def unshare(self):
        machine, space = self._any_member(is_there=True)
        others = [
            other
            for other in self.machines
            if space and other is not machine and self.model.is_member(other, space)
            if self.model.knows_standing(machine, space, other)
        ]
        if other := self._any(others):
            self._say(f"{machine} unshares {space} with {other}")
            machine.client.unshare_space(space, other.name)
            self.model.note("unshare", machine, space, other)
            self.edit(machine, space)

    def leave(self, machine=None, space=None):
        if not machine:
            machine, space = self._any_member()
        if not space:
            return
        force = self.random.random() < 0.25
        self._say(f"{machine} leaves {space}" + " by force" * force)
        others = [m for m in self.machines if m is not machine and space in self._spaces_of(m)]
        meanwhile = [lambda: None, lambda: self.edit(machine, space)]
        if (other := self._any(others)) and not any(m.interruptions for m in self.machines):
            meanwhile.append(lambda: self.leave(other, space))
        machine.interruptions = [self._any(meanwhile), lambda: None]
        try:
            machine.client.leave_space(space, force=force)
        except Refusal as error:
            self.oracle.tried_to_leave.add((machine.name, space))
            return self._refused(error, "leave-refused", not force)
        finally:
            machine.interruptions = []
        fact = self.model.note("leave", machine, space, machine)
        del self.model.heard[machine][space]
        for repository in [r for m, r in self.visits if m is machine and r.space == space]:
            del self.visits[machine, repository]
            if not (force or self.model.has_revoked(space)):
                self.model.heard[repository][space].add(fact)
        for text in self.model.texts.values() if force else ():
            ids = text.memory.following(text.id)
            text.may_be_gone |= any(text.memory.spaces[id] == space for id in ids)
        machine.keep_up()
        kept = [each for each in machine.held().values() if each.space == space]
        self.demand(not kept, "false-leave", kept)

    # Machines and repositories

    def invite(self):
        machine, space = self._any_member(is_there=True)
        strangers = [m for m in self._outsiders(machine, space) if m not in self._peers(machine)]
        if other := self._any([each for each in strangers if each.runtime]):
            self._link(machine, other, space)

    def join_repository(self):
        machine, space = self._any_member()
        if not space or self.model.has_revoked(space):
            return
        if repository := self._repository_of(space):
            joiners = [
                each
                for each in self._trusted()
                if (each, repository) not in self.visits
                if self.model.standing(each, space) in (None, "leave")
                or space in self._spaces_of(each)
            ]
            machine = self._any(joiners)
        if machine:
            self._join(machine, space)

    def revoke(self):
        machine = self._any([each for each in self.machines if each.runtime])
        if self.model.revocation or not machine:
            return
        known = [m for m in self.machines if m.person == machine.person and m is not machine]
        if other := self._any(known + self._peers(machine)):
            if third := self._any([m for m in self._peers(other) if m is not machine] * 2 + [None]):
                self.go(third)
            self._say(f"{machine} revokes {other}")
            machine.client.revoke(other.name)
            shared, spaces = space_on(machine, SHARED), self._spaces_of(machine)
            self.model.revocation = self.model.note(
                "revoke", machine, shared, other, also_in=spaces
            )
            self.edit(machine)

    def go(self, machine=None):
        machine = machine or self._any(self.machines)
        if machine.runtime:
            self._say(f"{machine} goes away")
            machine.go()

    def meet(self):
        """A machine that joins two others goes, and they have to find each other."""
        chains = [
            (one, middle, other)
            for middle in self.machines
            for one, other in combinations(self._peers(middle), 2)
            if one.person == other.person and other not in self._peers(one)
        ]
        if chain := self._any(chains):
            self.go(chain[1])
            for each in (chain[0], chain[2]):
                if not each.runtime:
                    self.come(each)
            self.save()
            self.settle()

    def come(self, machine=None):
        if machine := machine or self._any([each for each in self.machines if not each.runtime]):
            self._say(f"{machine} returns")
            machine.come()

    def sync(self):
        machine = self._any(self.machines)
        self._say(f"{machine} syncs")
        before = {each: each.held() for each in (machine, *self._peers(machine))}
        for one, other, space in self._sync(machine):
            self.oracle.check_delivered(one, other, space, before[one])
            if other in before:
                self.oracle.check_delivered(other, one, space, before[other])

    def settle(self):
        """Those who are there sync until nothing changes any more. Then all promises are due."""
        self._say("all who are there sync")
        there = [each for each in self.machines if each.runtime]
        for _ in range(_MOST_ROUNDS):
            before = [place.commits for place in self.oracle.places]
            channels = [channel for machine in there for channel in self._sync(machine)]
            for machine in self.machines:
                machine.keep_up()
            if before == [place.commits for place in self.oracle.places]:
                break
        else:
            self.demand(False, "never-silent", f"after {_MOST_ROUNDS} rounds")
        links = [pair for pair in self.links if all(each.runtime for each in pair)]
        for fact in self.model.of_kind("leave"):
            self._hear_of_leave(fact)
        while self.model.exchange(channels):
            pass
        self.model.note_routes(channels)
        self.oracle.check_silence(channels, links)
        households = [[each for each in own if each.runtime] for own in self.households.values()]
        self.oracle.check_meeting(channels, links, households)
        self.log[-1] += "".join(
            f"; {one} meets {other} in {name_of(space)}"
            for one, other, space in channels
            if other in self.machines and other not in self._peers(one) and one.name < other.name
        )

    def _hear_of_leave(self, fact):
        model, leaver, space = self.model, fact.about, fact.space
        if leaver.runtime and not model.is_revoked(leaver, space):
            for peer in self._peers(leaver):
                was_told = not fact.past.isdisjoint(model.roster(space, peer)[-1:])
                if was_told and peer.runtime and space in self._spaces_of(peer):
                    model.heard[peer][space].add(fact)

    def _sync(self, machine):
        """Returns the pairs of places, each with a space, that were reported to be in sync."""
        by_name, channels = {each.name: each for each in self.machines}, []
        for peer in machine.client.sync_peers() if machine.runtime else ():
            for name in peer["spaces"] if peer["in_sync"] else ():
                channels.append((machine, by_name[peer["name"]], space_on(machine, name)))
        self.model.exchange(channels)
        for repository in [r for each, r in self.visits if each is machine]:
            if self._visit(machine, repository):
                channels.append((machine, repository, repository.space))
        return channels

    def _visit(self, machine, repository, **options):
        state, is_in_sync = self.visits.get((machine, repository), (None, False))
        if state != (machine.commits, repository.commits):  # git is most of a seed's time.
            synced = repository.sync(machine.client, **options)
            [result], space = synced["repositories"], repository.space
            is_in_sync = result["in_sync"]
            self.visits[machine, repository] = (machine.commits, repository.commits), is_in_sync
            was_out = any(fact.kind == "unshare" for fact in self.model.roster(space, machine))
            may_fail = was_out or self.model.has_revoked(space)
            self.demand(is_in_sync or may_fail, "repository-refused", f"{machine}: {result}")
        if is_in_sync:
            self.model.exchange([(machine, repository, repository.space)])
        return is_in_sync

    def _link(self, inviter, joiner, space):
        self._say(f"{inviter} links {joiner} in {name_of(space)}")
        joiner.client.link(inviter.client.invite(spaces=[name_of(space)])["code"])
        self.links.append((inviter, joiner))
        if inviter.person == joiner.person:
            self.households[inviter.person] |= {inviter, joiner}
        if is_named(space):
            self.model.note("add", inviter, space, joiner)

    def _join(self, machine, space):
        self._say(f"{machine} joins the repository of {name_of(space)}")
        if not (repository := self._repository_of(space)):
            # With dice of its own, so that a seed takes the same steps with either.
            path, dice = (
                self.folder / space.replace(" ", "-"),
                random.Random(repr(self.random.getstate())),
            )
            if dice.random() < 0.5:
                repository = SyncedFolder(path.with_suffix(".folder"), space, dice)
            else:
                repository = Repository(path.with_suffix(".git"), space)
            self.repositories.append(repository)
        self.model.readers[repository].add(machine)
        if not self.model.is_member(machine, space):
            self.model.note("add", machine, space, machine)
        self._visit(machine, repository, space=name_of(space))

    def _new_space(self, machine, like):
        space = _SPACE_NAMES[len(self.spaces)]
        kind, matched, rule = self._any_rule() if self.random.random() < 0.5 else ("", [], {})
        words = f" like {name_of(like)}" if like else ""
        self._say(f"{machine} makes {space}{words}" + f" with a {kind} for {matched}" * bool(rule))
        made = machine.client.new_space(space, like=like and name_of(like), **rule)
        self.model.space_names[made["id"]] = space
        self.spaces.append(space)
        for member in self.model.members(like) if like else [machine]:
            self.model.note("add", machine, space, member)
        if rule:
            self._note_rule(machine, space, kind, matched)

    # Telling the model

    def _note_rule(self, machine, space, kind, matched):
        self.model.note(kind, machine, space, matched, also_in=[space_on(machine, SHARED)])
        machine.keep_up()

    def _note_claim(self, machine, project, name):
        """The first text that a rule sends to a space claims its project. A later one may have."""
        if is_named(name):
            model = self.model
            is_own = all(fact.author.person == machine.person for fact in model.rules(project))
            is_first = is_own and model.rules(project) and not model.claims(project)
            model.note("claim" if is_first else "landing", machine, name, project)

    def _note_new_id(self, machine, old, new):
        if new["id"] != old.id:
            kind = "copy" if old.id in machine.held() else "move"
            self._note_step(kind, machine, old, new["id"], space_on(machine, new["space"]))

    def _note_step(self, kind, machine, old, id, space):
        memory = self.model.memory_of(old)
        fact = self.model.note("step", machine, memory.spaces[old.id], old.id)
        memory.steps.append(Step(kind, old.id, id, old.texts, fact))
        if id:
            memory.spaces[id] = space

    def _landed(self, machine, record):
        """Labels the reply's id, and returns its space."""
        record["id"] = machine.label(record["id"])
        self.log[-1] += f" -> {record['id']} in {record['space']}"
        self.demand(record["local"] == (record["space"] == LOCAL), "false-reply", record)
        return record["space"]

    def _refused(self, error, symptom="", has_cause=True):
        self._say(f"  refused: {error}")
        self.demand(has_cause, symptom, error)

    def _say(self, line):
        self.log.append(line)

    def _where(self, checkout):
        return ", in its checkout" if checkout else ""

    # Choosing

    def _any(self, options):
        return self.random.choice(options) if options else None

    def _any_memory(self, machine=None, space=None):
        machine = machine or self._any(self.machines)
        held = [
            each for each in self.oracle.held_on(machine).values() if space in (None, each.space)
        ]
        held = [m for m in held if self.contested and m.texts & self.contested.texts] or held
        return machine, self._any(sorted(held, key=lambda each: (min(each.texts), each.space)))

    def _any_member(self, *, is_there=False):
        machines = [each for each in self._trusted() if each.runtime or not is_there]
        pairs = [(machine, space) for machine in machines for space in self._spaces_of(machine)]
        return self._any(pairs) or (None, None)

    def _any_rule(self):
        folder, owner = self._any(list(_CHECKOUTS.values()))
        if self.random.random() < 0.5:
            matched = [name for name, each in _CHECKOUTS.items() if each[1] == owner]
            return "rule", matched, {"remotes": [f"{owner}/*"]}
        matched = [name for name, each in _CHECKOUTS.items() if each[0] == folder]
        return "folder rule", matched, {"folders": [str(self.template.folder / folder)]}

    def _checkout(self, project):
        return project if self.random.random() < 0.6 and project in _CHECKOUTS else None

    def _trusted(self):
        fact = self.model.revocation
        return [each for each in self.machines if not (fact and fact.about is each)]

    def _spaces_of(self, machine):
        """The named ones that it is a member of, and surely has."""
        model = self.model
        spaces = (each for each in self.spaces if model.is_member(machine, each))
        return [each for each in spaces if model.knows_standing(machine, each, machine)]

    def _outsiders(self, machine, space):
        return [
            other
            for other in (self._trusted() if space else ())
            if not self.model.is_member(other, space)
            if self.model.knows_standing(machine, space, other)
        ]

    def _peers(self, machine):
        return [
            each for pair in self.links if machine in pair for each in pair if each is not machine
        ]

    def _repository_of(self, space):
        return next((each for each in self.repositories if each.space == space), None)


def _short(held):
    return f"{held.id} ({max(held.texts)}, of {held.project}, in {held.space})"


class _Errors(logging.Handler):
    """The daemon and the event loop log what they catch, where a client would see nothing."""

    def __init__(self, errors):
        super().__init__(logging.ERROR)
        self._errors = errors

    def emit(self, record):
        if record.exc_info:
            self._errors.append(self.format(record))


@contextmanager
def prepared():
    """Yields a Template, in memory where that can be had, with a scratch HOME."""
    memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=memory))).resolve()
        kept = {k: v for k, v in os.environ.items() if not k.startswith(("YGG_", "GIT_", "XDG_"))}
        scratch = {"HOME": str(folder / "user"), "USERPROFILE": str(folder / "user")}
        stack.enter_context(mock.patch.dict(os.environ, kept | scratch, clear=True))
        stack.enter_context(mock.patch("ygg.domain.fences._SCRYPT_COST", 2))
        yield Template(folder)


def failure_of(seed, template):
    """The symptom and a report with every step, or None if the promises held."""
    with tempfile.TemporaryDirectory(dir=template.folder) as folder:
        world = World(seed, Path(folder), template)
        logging.getLogger().addHandler(handler := _Errors(world.errors))
        try:
            world.run()
            return None
        except Broken as error:
            symptom, detail = error.symptom, str(error)
        except YggError as error:
            symptom, detail = "failed", f"failed: {error}"
        except Exception:
            symptom, detail = "raised", f"raised: {traceback.format_exc()}"
        finally:
            world.close()
            logging.getLogger().removeHandler(handler)
    return symptom, "\n    ".join([f"seed {seed}: {detail}", *world.log])


def main(first, count):
    symptoms = Counter()
    with prepared() as template:
        for seed in range(first, first + count):
            if failure := failure_of(seed, template):
                symptoms[failure[0]] += 1
                print(failure[1], flush=True)
    print(f"{symptoms.total()} of {count} seeds failed", dict(symptoms.most_common()))
    return 1 if symptoms else 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
