"""Whole machines of this process, for a test that tells one story about several of them."""

import shutil
from itertools import combinations, pairwise
from types import SimpleNamespace

from tests.promises.machines import Loop, Machine
from ygg.system.places import projects

# News crosses at most five links, and what it causes crosses them again.
_MOST_ROUNDS = 20


class Household:
    def __init__(self, folder, database):
        self.folder, self.loop, self.machines = folder, Loop(), []
        self._template = SimpleNamespace(database=database, places={None: projects.locate(folder)})

    def new(self, name):
        self.machines.append(Machine(self.folder / name, "", self.loop, self._template))
        self.machines[-1].come()
        return self.machines[-1]

    def with_an_empty_store(self, machine):
        """The same machine, with its key and its list of peers."""
        self.machines.remove(machine)
        machine.close()
        old = machine.home.path.rename(self.folder / "lost")
        new = Machine(machine.home.path, "", self.loop, self._template)
        shutil.copytree(old / "link", new.home.link, dirs_exist_ok=True)
        self.machines.append(new)
        new.come()
        return new

    def chain(self, *names):
        return self._linked(names, pairwise)

    def mesh(self, *names):
        return self._linked(names, lambda machines: combinations(machines, 2))

    def link(self, inviter, joiner, *spaces):
        return joiner.client.link(inviter.client.invite(spaces=spaces)["code"])

    def settle(self):
        """Those who are there sync until nothing changes any more."""
        there = [each for each in self.machines if each.runtime]
        for _ in range(_MOST_ROUNDS):
            before = [each.commits for each in there]
            for each in there:
                each.client.sync_peers()
                each.keep_up()
            if before == [each.commits for each in there]:
                return
        raise AssertionError("the machines never fall silent")

    def close(self):
        for each in self.machines:
            each.close()
        self.loop.take_turns(5)
        self.loop.close()

    def _linked(self, names, pairs):
        machines = list(map(self.new, names))
        for inviter, joiner in pairs(machines):
            self.link(inviter, joiner)
        self.settle()
        return machines


def save(machine, content, project="billing", **fields):
    return machine.client.remember(content, project=project, **fields)


def held(machine):
    """Each text with the name of its space."""
    return sorted((each["content"], each["space"]) for each in machine.client.list(limit=0))


def summary(machine, space):
    [found] = [each for each in machine.client.spaces() if space in (each["name"], each["id"])]
    return found
