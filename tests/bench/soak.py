"""Five linked daemons, a stick and eight writers, with kills, partitions, swaps and restores.

The first three also hold a named space, of which the other two and the stick must get nothing.

python -m tests.bench.soak [--minutes 10] [--seed 0]        Linux, as root
"""

import argparse
import itertools
import os
import random
import re
import sqlite3
import statistics
import subprocess
import tempfile
import threading
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

from tests.support.machine import eventually
from tests.support.network import Network
from tests.support.stores import files_holding
from ygg import YggError

_WRITERS = 8
_MEMBERS = 3
_SPACE, _PROJECT_IN_SPACE = "skunkworks", "billing"
_CANARY = re.compile(rb"cn[0-9a-f]{16}")


class Ledger:
    """What was acknowledged. Every text holds a word of its own."""

    def __init__(self):
        self.words = {}
        self.in_space = set()
        self.deleted = set()
        self.maybe_deleted = set()
        self.counts = Counter()


def write(hosts, ledger, chance, stop):
    while not stop.wait(chance.uniform(0.1, 0.5)):
        host, word = chance.choice(hosts), f"cn{chance.getrandbits(64):016x}"
        client, is_in_space = host.client, host in hosts[:_MEMBERS] and chance.random() < 0.5
        key = chance.choice(list(ledger.words)[-200:] or [None])
        action = chance.choices(["save", "edit", "pin", "delete", "recall"], [8, 4, 1, 2, 4])[0]
        try:
            if action == "save" or key is None:
                project = _PROJECT_IN_SPACE if is_in_space else "soak"
                key = client.remember(f"note {word}", project=project)["id"]
                ledger.in_space.update([key] if is_in_space else [])
                ledger.words[key] = [word]
            elif action == "edit":
                client.edit(key, f"edited {word}")
                ledger.words[key].append(word)
            elif action == "pin":
                client.pin(key)
            elif action == "delete":
                ledger.maybe_deleted.add(key)
                client.delete(key)
                ledger.deleted.add(key)
            else:
                client.recall("note")
            ledger.counts[action] += 1
        except YggError:  # Killed under us, or the memory has not arrived or is deleted.
            ledger.counts["refused"] += 1


def carry_stick(hosts, stick, ledger, chance, stop):
    while not stop.wait(chance.uniform(3, 8)):
        host = chance.choice(hosts)
        pulled = ["timeout", "-s", "KILL", f"{chance.uniform(0.5, 2.5):.2f}"] * (
            chance.random() < 0.2
        )
        done = host.run("sync", "--repo", stick, code=None, prefix=pulled)
        ledger.counts["stick visits" if done.code == 0 else "stick visits cut"] += 1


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
    database, older = victim.client.home.database, victim.home.with_suffix(".older")
    with closing(sqlite3.connect(database)) as source, closing(sqlite3.connect(older)) as copy:
        source.backup(copy)
    victim.cut_off()
    time.sleep(chance.uniform(1, 5))
    older.replace(database)

    def answers():
        with suppress(YggError):
            return victim.client.post("/status", start=False)

    eventually(answers)
    victim.reconnect()


def restore(victim, ledger, chance):
    """A memory is deleted by mistake, and comes back from a backup."""
    word, backup = f"cn{chance.getrandbits(64):016x}", victim.home.with_suffix(".backup")
    key = victim.client.remember(f"note {word}", project="soak")["id"]
    victim.client.export(backup, force=True)
    victim.client.delete(key)
    ledger.deleted.add(key)
    time.sleep(chance.uniform(0, 2))
    [back] = victim.client.restore(key, source=backup)["memories"]
    ledger.words[back["new_id"]] = [word]


def break_things(hosts, ledger, chance, until):
    """Returns samples of the first host, whose daemon never ends, so that a leak would show."""
    samples, faults = [], []
    while time.monotonic() < until:
        faults = faults or chance.sample([kill, partition, swap, restore], 4)
        fault = faults.pop()
        fault(chance.choice(hosts[1:] if fault in (kill, swap) else hosts), ledger, chance)
        ledger.counts[fault.__name__] += 1
        time.sleep(chance.uniform(0, 4))
        process = Path(f"/proc/{hosts[0].process.pid}")
        resident = re.search(r"VmRSS:\s*(\d+)", (process / "status").read_text())[1]
        samples.append((int(resident) / 1000, len(os.listdir(process / "fd"))))
    return samples


def words_under(folder):
    found = set()
    for path in folder.rglob("*"):
        with suppress(OSError):
            found.update(_CANARY.findall(path.read_bytes()))
    return {word.decode() for word in found}


def verify(hosts, stick, ledger):
    for host in [*hosts, hosts[0]]:
        host.run("sync", "--repo", stick)
    eventually(lambda: all(peer["in_sync"] for host in hosts for peer in host.client.sync_peers()))
    members, outsiders = hosts[:_MEMBERS], hosts[_MEMBERS:]
    for group in (members, outsiders):
        assert len({host.digest() for host in group}) == 1, "the roots differ"

    def words_of(keys):
        return {word for key in keys for word in ledger.words.get(key, ())}

    live = {record["id"] for record in hosts[0].client.list(limit=0)}
    assert not live & ledger.deleted, "a delete came back"
    assert ledger.words.keys() - live <= ledger.maybe_deleted, "a memory was lost"
    gone, confined = words_of(ledger.words.keys() - live), words_of(ledger.in_space)
    assert confined - gone, "nothing was saved in the space"
    for host in hosts:
        barred = confined if host in outsiders else set()
        kept = words_of(live) - barred
        held = host.run("export").out.encode()
        assert kept <= {word.decode() for word in _CANARY.findall(held)}, "an edit was lost"
        eventually(lambda host=host: not host.client.post("/status")["erasure_pending"])
        on_disk = words_under(host.home)
        assert kept <= on_disk, "the search for words does not work"
        assert not on_disk & gone, f"deleted text is on {host.name}'s disk"
        assert not on_disk & barred, f"the space's text is on {host.name}'s disk"
    for host, name in itertools.product(outsiders, (_SPACE, _PROJECT_IN_SPACE)):
        assert not files_holding(host.home, name), f"{name} is on {host.name}'s disk"
    objects = subprocess.check_output(
        ["git", "-C", stick, "cat-file", "--batch-all-objects", "--batch"]
    )
    on_stick = {word.decode() for word in _CANARY.findall(objects)}
    assert words_of(live) - confined <= on_stick, "the stick lacks text"
    assert not on_stick & (gone | confined), "the stick has deleted text, or the space's"
    return len(live), len(gone)


def soak(network, folder, minutes, seed):
    chance, ledger, stop = random.Random(seed), Ledger(), threading.Event()
    hosts = [network.host(f"host{number}") for number in range(5)]
    for one, other in ((0, 1), (1, 2), (2, 3), (3, 4), (4, 0), (1, 3)):
        hosts[one].link(hosts[other])
    hosts[0].client.new_space(_SPACE)
    hosts[0].client.move_project(_PROJECT_IN_SPACE, _SPACE)
    for giver, taker in itertools.pairwise(hosts[:_MEMBERS]):
        assert giver.client.share_space(_SPACE, taker.name)["in_sync"]
    stick = folder / "stick.git"
    hosts[0].run("sync", "--repo", stick, "--init")
    jobs = [(write, (hosts,))] * _WRITERS + [(carry_stick, (hosts, stick))]
    threads = [
        threading.Thread(target=job, args=(*given, ledger, random.Random(chance.random()), stop))
        for job, given in jobs
    ]
    for thread in threads:
        thread.start()
    try:
        samples = break_things(hosts, ledger, chance, time.monotonic() + 60 * minutes)
    finally:
        stop.set()
        for thread in threads:
            thread.join()
    live, gone = verify(hosts, stick, ledger)
    print(dict(ledger.counts), f"\n{live} memories everywhere; {gone} deleted texts on no disk")
    for place, name in enumerate(("MB", "open files")):
        fifths = [
            samples[len(samples) * part // 5 : len(samples) * (part + 1) // 5] for part in range(5)
        ]
        print(
            f"{name}, by fifths:",
            *(round(statistics.median(each[place] for each in fifth)) for fifth in fifths if fifth),
        )
    print("errors logged:", sum(host.log().count(" ERROR ") for host in hosts))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ.update(HOME=name, YGG_AUTOSTART="off", YGG_PORT="0")
        network = Network(lambda name, start, kind, **given: kind(folder / name, **given))
        try:
            soak(network, folder, options.minutes, options.seed)
        finally:
            network.close()


if __name__ == "__main__":
    main()
