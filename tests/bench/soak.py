"""Five linked daemons with writers, chats and moves, under kills, partitions, swaps and restores.

The first three also hold a named space, and the first two another. A stick and a synced folder
carry `shared`, and a second folder the larger space. Two projects keep moving between spaces.

python -m tests.bench.soak [--minutes 10] [--seed 0]        Linux, as root
"""

import argparse
import itertools
import json
import os
import random
import re
import sqlite3
import statistics
import subprocess
import tempfile
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tests.bench.harness import resident_mib
from tests.support import chats
from tests.support.machine import Machine, eventually
from tests.support.network import Network
from tests.support.providers import put
from tests.support.stores import files_holding
from ygg import YggError
from ygg_sync.change import is_local

_WRITERS = 8
_SETTLING_ROUNDS = 8
# A daemon gives memory back once it has been quiet for a moment.
_REST_S = 5
_SPACE, _INNER_SPACE = "skunkworks", "boardroom"
# Each space is held by this many hosts, counted from the first.
_HOLDERS = {"shared": 5, _SPACE: 3, _INNER_SPACE: 2}
_SHARED_PROJECT, _PROJECT_IN_SPACE = "soak", "billing"
# The spaces that each project is ever in. It starts in the first, and ends in the last.
_PROJECTS = {
    _SHARED_PROJECT: ["shared"],
    _PROJECT_IN_SPACE: [_SPACE],
    "roaming": ["shared", _SPACE],
    "merger": [_SPACE, _INNER_SPACE],
}
_MOVING = [project for project, spaces in _PROJECTS.items() if len(spaces) > 1]
# The spaces within which each host sends its chats.
_SENDS_CHATS = [["shared", _SPACE], [_SPACE, _INNER_SPACE], ["shared"], ["shared"], []]
_STICK, _FOLDER, _SPACE_FOLDER = "stick.git", "synced", "synced-space"
_PLACES = {_STICK: "shared", _FOLDER: "shared", _SPACE_FOLDER: _SPACE}
_CANARY = re.compile(rb"cn[0-9a-f]{16}")


class Text(NamedTuple):
    word: str
    writer: Machine
    is_local: bool = False
    """The reply said that it stays on that machine."""


@dataclass
class Chat:
    owner: Machine
    project: str
    words: list[str] = field(default_factory=list)
    read: int = 0
    """How many of the words a reading has acknowledged."""


class Ledger:
    """What was acknowledged, by a memory's first id or a chat's session.

    Every text holds a word of its own.
    """

    def __init__(self):
        self.texts, self.projects, self.chats = defaultdict(list), {}, {}
        self.deleted = set()
        self.maybe_deleted = set()
        self.counts = Counter()

    def note(self, key, text, project=None):
        self.texts[key].append(text)
        if project:
            self.projects[key] = project


def new_word(chance):
    return f"cn{chance.getrandbits(64):016x}"


def holders(hosts, space):
    return hosts[: _HOLDERS[space]]


def projects_of(hosts, host):
    return [name for name, spaces in _PROJECTS.items() if host in holders(hosts, spaces[0])]


def write(hosts, ledger, chance, stop):
    while not stop.wait(chance.uniform(0.1, 0.5)):
        host, word = chance.choice(hosts), new_word(chance)
        client, key = host.client, chance.choice(list(ledger.projects)[-200:] or [None])
        action = chance.choices(["save", "edit", "pin", "delete", "recall"], [8, 4, 1, 2, 4])[0]
        try:
            if action == "save" or key is None:
                project = chance.choice(projects_of(hosts, host))
                key = client.remember(f"note {word}", project=project)["id"]
                ledger.note(key, Text(word, host, is_local(key)), project)
            elif action == "edit":
                edited = client.edit(key, f"edited {word}")["id"]
                ledger.note(key, Text(word, host, is_local(edited)))
            elif action == "pin":
                client.pin(key)
            elif action == "delete":
                ledger.maybe_deleted.add(key)
                gone = client.delete(key)["id"]
                # Deleting a local copy deletes only that.
                ledger.deleted.update([key] if gone == key or not is_local(gone) else [])
            else:
                client.recall("note")
            ledger.counts[action] += 1
        except YggError:  # Killed under us, or the memory has not arrived or is deleted.
            ledger.counts["refused"] += 1


def talk(hosts, ledger, chance, stop):
    """Transcripts begin and grow, and are read. Now and then, any holder forgets a chat."""
    while not stop.wait(chance.uniform(0.5, 2)):
        host = chance.choice(hosts)
        own = [session for session, chat in ledger.chats.items() if chat.owner is host]
        own.append(f"session-{len(ledger.chats)}")
        ledger.chats[own[-1]] = Chat(host, chance.choice(projects_of(hosts, host)))
        for session in {own[-1], *chance.choices(own[-8:], k=3)}:
            chat, words = ledger.chats[session], [new_word(chance), new_word(chance)]
            chats.talk(host, host.home.with_name(chat.project), session, *words, since=time.time())
            chat.words += words
        # No other thread reads transcripts in this process.
        os.environ["CLAUDE_CONFIG_DIR"] = host.env["CLAUDE_CONFIG_DIR"]
        with suppress(YggError):
            assert not host.client.read_chats()["skipped"]
            ledger.counts["chat readings"] += 1
            for chat in map(ledger.chats.get, own):
                chat.read = len(chat.words)
        with suppress(YggError):
            client = chance.choice(hosts).client
            if chance.random() < 0.3 and (held := client.chats(limit=20)):
                doomed = chance.choice(held)
                ledger.maybe_deleted.add(doomed["session_id"])
                client.forget_chats([doomed["id"]])
                ledger.deleted.add(doomed["session_id"])
                ledger.counts["chats forgotten"] += 1


def move(hosts, ledger, chance, stop):
    """Most moves skip the syncs before and after, so that edits are on their way meanwhile."""
    turns = {project: itertools.cycle(reversed(_PROJECTS[project])) for project in _MOVING}
    while not stop.wait(chance.uniform(2, 8)):
        client, project = chance.choice(holders(hosts, _INNER_SPACE)).client, chance.choice(_MOVING)
        space = next(turns[project])
        try:
            if chance.random() < 0.15:
                ledger.counts["memories moved"] += client.move_project(project, space)["memories"]
            step = {"left": True}
            while step["left"]:
                step = client.move_some(project=project, space=space)
                ledger.counts["memories moved"] += step["moved"]
            ledger.counts["moves"] += 1
        except YggError:
            ledger.counts["moves cut"] += 1


def named(host, place):
    return {"repo" if place == _STICK else "folder": host.home.with_name(place)}


def visit(host, place, **options):
    """Returns whether it ended in sync."""
    given = named(host, place) | options
    return host.client.sync_repositories(space=_PLACES[place], **given)["in_sync"]


def carry(hosts, ledger, chance, stop):
    while not stop.wait(chance.uniform(1, 4)):
        place, is_in_sync = chance.choice(list(_PLACES)), False
        host = chance.choice(holders(hosts, _PLACES[place]))
        if chance.random() < 0.2:
            [(option, path)] = named(host, place).items()
            pulled = ["timeout", "-s", "KILL", f"{chance.uniform(0.5, 4):.2f}"]
            words = f"--{option}", path, "--space", _PLACES[place]
            is_in_sync = host.run("sync", *words, code=None, prefix=pulled).code == 0
        else:
            with suppress(YggError):
                is_in_sync = visit(host, place)
        name = "stick visits" if place == _STICK else "folder visits"
        ledger.counts[name if is_in_sync else f"{name} unfinished"] += 1


def kill(victim, _ledger, chance):
    victim.kill()
    time.sleep(chance.uniform(0, 2))
    victim.start()


def partition(victim, _ledger, chance):
    victim.cut_off()
    time.sleep(chance.uniform(1, 12))
    victim.reconnect()


def swap(victim, _ledger, chance):
    """An older copy takes the store's place. Cut off, the victim alone holds its last writes."""
    database = chance.choice(sorted(victim.home.glob("*.sqlite")))
    older = victim.home.with_suffix(".older")
    with closing(sqlite3.connect(database)) as source, closing(sqlite3.connect(older)) as copy:
        source.backup(copy)
    victim.cut_off()
    time.sleep(chance.uniform(1, 5))
    older.replace(database)

    def answers():
        with suppress(YggError):
            return victim.client.post("/status", start=False) and victim.client.chats_status()

    eventually(answers)
    victim.reconnect()


def restore(victim, ledger, chance):
    """A memory is deleted by mistake, and comes back from a backup."""
    word, backup = new_word(chance), victim.home.with_suffix(".backup")
    key = victim.client.remember(f"note {word}", project=_SHARED_PROJECT)["id"]
    victim.client.export(backup, force=True)
    victim.client.delete(key)
    ledger.deleted.add(key)
    time.sleep(chance.uniform(0, 2))
    [back] = victim.client.restore(key, source=backup)["memories"]
    ledger.note(back["new_id"], Text(word, victim), _SHARED_PROJECT)


def relapse(victim, _ledger, chance):
    """The service behind the synced folder brings old files back, as conflicted copies."""
    folder, old = victim.home.with_name(_FOLDER), {}
    for path in folder.rglob("*.jsonl"):
        with suppress(OSError):
            old[path] = path.read_bytes()
    time.sleep(chance.uniform(1, 5))
    for path in chance.sample(sorted(old), min(len(old), 200)):
        put(path.with_stem(f"{path.stem} (conflicted copy)"), old[path])


def break_things(hosts, ledger, chance, until):
    """Returns samples of the first host, whose daemon never ends, so that a leak would show."""
    samples, faults = [], []
    while time.monotonic() < until:
        faults = faults or chance.sample([kill, partition, swap, restore, relapse], 5)
        fault = faults.pop()
        fault(chance.choice(hosts[1:] if fault in (kill, swap) else hosts), ledger, chance)
        ledger.counts[fault.__name__] += 1
        time.sleep(chance.uniform(0, 4))
        samples.append((resident_mb(hosts[0]), len(os.listdir(f"/proc/{hosts[0].process.pid}/fd"))))
    return samples


def resident_mb(host):
    return resident_mib(host.process.pid) * 2**20 / 1e6


def words_in(content):
    return {word.decode() for word in _CANARY.findall(content)}


def words_under(folder):
    if folder.name == _STICK:
        every_object = ["git", "-C", folder, "cat-file", "--batch-all-objects", "--batch"]
        return words_in(subprocess.check_output(every_object))
    found = set()
    for path in folder.rglob("*"):
        with suppress(OSError):
            found |= words_in(path.read_bytes())
    return found


def changes_of(host):
    path = host.home.with_suffix(".export")
    host.client.export(path, force=True)
    return set(path.read_bytes().splitlines()[1:])


def settle(hosts):
    """Until a whole round changes nothing, since what arrives can make a machine write."""
    before = None
    for _ in range(_SETTLING_ROUNDS):
        eventually(lambda: all(p["in_sync"] for host in hosts for p in host.client.sync_peers()))
        visits = [visit(h, place) for place, s in _PLACES.items() for h in holders(hosts, s)]
        was, before = before, list(map(changes_of, hosts))
        if all(visits) and was == before:
            break
    else:
        raise AssertionError("the machines never come to rest")
    for host in hosts:
        eventually(lambda host=host: not host.client.post("/status")["erasure_pending"])


class Holdings(NamedTuple):
    """The words that a host or a place has."""

    synced: set[str]
    local: set[str]
    on_disk: set[str]


def holdings_of(host):
    synced, local = set(), set()
    for line in changes_of(host):
        (local if is_local(json.loads(line)["key"]) else synced).update(words_in(line))
    return Holdings(synced, local, words_under(host.home))


def faults_of_text(hosts, held, ledger, key, text):
    """A machine outside a project's last space may keep what it had as a local copy."""
    project, word = ledger.projects[key], text.word
    spaces = _PROJECTS[project]
    readers = [*holders(hosts, spaces[-1]), *(p for p, s in _PLACES.items() if s == spaces[-1])]
    copiers = holders(hosts, spaces[0]) if project in _MOVING else []
    if text.is_local:
        readers, copiers = [], [text.writer]
    is_synced = word in held[hosts[0]].synced
    if key not in ledger.maybe_deleted and not is_synced:
        if text.writer not in copiers or word not in held[text.writer].local:
            yield "lost"
        elif text.writer in readers:
            yield "kept from the other members"
    for holder, has in held.items():
        is_copy = holder in copiers and word in has.local
        if key in ledger.deleted and word in has.on_disk:
            if not is_copy or holder in holders(hosts, spaces[-1]) or is_local(key):
                yield f"deleted, but on {name_of(holder)}"
        elif is_synced and holder in readers:
            if word not in has.synced:
                yield f"not on {name_of(holder)}"
        elif word in has.on_disk and not is_copy:
            yield f"left on {name_of(holder)}"


def faults_of_chat(hosts, held, ledger, session):
    """After a move, a chat is its owner's, and any holder of the new space may keep it too."""
    chat = ledger.chats[session]
    spaces, read = _PROJECTS[chat.project], set(chat.words[: chat.read])
    consents = _SENDS_CHATS[hosts.index(chat.owner)]
    must = may = [chat.owner]
    if not set(spaces).isdisjoint(consents):
        may = [*may, *holders(hosts, spaces[-1])]
        may += [place for place, space in _PLACES.items() if space == spaces[-1]]
        must = must if chat.project in _MOVING else may
    if chat.project in _MOVING and not set(spaces).isdisjoint(consents):
        may += holders(hosts, _SPACE)
    for holder, has in held.items():
        if not has.on_disk.isdisjoint(chat.words):
            if session in ledger.deleted:
                yield f"forgotten, but on {name_of(holder)}"
            elif holder not in may:
                yield f"leaked to {name_of(holder)}"
        is_due = holder in must and session not in ledger.maybe_deleted
        if is_due and not read <= has.synced | has.local:
            yield f"not whole on {name_of(holder)}"


def name_of(holder):
    return getattr(holder, "name", holder)


def verify(hosts, ledger):
    settle(hosts)
    for project in _MOVING:
        hosts[0].client.move_project(project, _PROJECTS[project][-1])
    settle(hosts)
    for group in (hosts[:2], hosts[3:]):
        assert len({host.digest() for host in group}) == 1, "the roots differ"

    held = {host: holdings_of(host) for host in hosts}
    for place in _PLACES:
        words = words_under(hosts[0].home.with_name(place))
        held[place] = Holdings(words, set(), words)
    assert all(has.synced and has.synced <= has.on_disk for has in held.values()), "blind search"
    faults = [
        f"{text.word} of {key} in {project}, by {text.writer.name}: {fault}"
        for key, project in ledger.projects.items()
        for text in ledger.texts[key]
        for fault in faults_of_text(hosts, held, ledger, key, text)
    ]
    faults += [
        f"{session} in {chat.project}, by {chat.owner.name}: {fault}"
        for session, chat in ledger.chats.items()
        for fault in faults_of_chat(hosts, held, ledger, session)
    ]
    secrets = [_SPACE, _INNER_SPACE, _PROJECT_IN_SPACE, "merger"]
    for host, name in itertools.product(hosts[_HOLDERS[_SPACE] :], secrets):
        faults += [f"{name} is in {path}" for path in files_holding(host.home, name)]
    assert not faults, "\n".join([f"{len(faults)} broken promises:", *faults])


def set_up(network, folder):
    hosts = [network.host(f"host{number}", start=False) for number in range(_HOLDERS["shared"])]
    for host in hosts:
        host.env["CLAUDE_CONFIG_DIR"] = str(chats.claude_folder(host))
        host.client.settings.set("machine_name", host.name)
        host.start()
    for one, other in ((0, 1), (1, 2), (2, 3), (3, 4), (4, 0), (1, 3)):
        hosts[one].link(hosts[other])
    for space in (_SPACE, _INNER_SPACE):
        hosts[0].client.new_space(space)
        for giver, taker in itertools.pairwise(holders(hosts, space)):
            assert giver.client.share_space(space, taker.name)["in_sync"]
    for project, spaces in _PROJECTS.items():
        (folder / project).mkdir()
        hosts[0].client.move_project(project, spaces[0])
    eventually(lambda: all(p["in_sync"] for host in hosts for p in host.client.sync_peers()))
    for host, spaces in zip(hosts, _SENDS_CHATS, strict=True):
        host.run("chats", "on", "--yes", *(f"--sync={space}" for space in spaces))
    for place in _PLACES:
        assert visit(hosts[0], place, init=True)
    for host in (hosts[0], hosts[-1]):
        assert visit(host, _FOLDER, auto=True)
    return hosts


def soak(network, folder, minutes, seed):
    chance, ledger, stop = random.Random(seed), Ledger(), threading.Event()
    hosts, jobs = set_up(network, folder), [*[write] * _WRITERS, talk, move, carry]
    with ThreadPoolExecutor(len(jobs)) as pool:
        running = [
            pool.submit(job, hosts, ledger, random.Random(chance.random()), stop) for job in jobs
        ]
        try:
            samples = break_things(hosts, ledger, chance, time.monotonic() + 60 * minutes)
        finally:
            stop.set()
    for job in running:
        job.result()
    print(dict(sorted(ledger.counts.items())), flush=True)
    verify(hosts, ledger)
    texts = [text for key in ledger.projects for text in ledger.texts[key]]
    print(
        f"The promises hold for {len(texts)} texts, of which {sum(t.is_local for t in texts)} "
        f"stayed local, and for {len(ledger.chats)} chats.",
        f"The first host has {hosts[0].client.count_memories()} memories.",
    )
    for place, name in enumerate(("MB", "open files")):
        fifths = [
            samples[len(samples) * part // 5 : len(samples) * (part + 1) // 5] for part in range(5)
        ]
        print(
            f"{name}, by fifths:",
            *(round(statistics.median(each[place] for each in fifth)) for fifth in fifths if fifth),
        )
    time.sleep(_REST_S)
    print(f"MB at rest: {resident_mb(hosts[0]):.0f}")
    print("errors logged:", sum(host.log().count(" ERROR ") for host in hosts))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", metavar="DIR", help="an empty folder to leave the homes in")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(options.keep or name).resolve()
        os.chdir(folder)
        os.environ.update(HOME=str(folder), YGG_AUTOSTART="off", YGG_PORT="0")
        network = Network(lambda name, start, kind, **given: kind(folder / name, **given))
        try:
            soak(network, folder, options.minutes, options.seed)
        finally:
            network.close()


if __name__ == "__main__":
    main()
