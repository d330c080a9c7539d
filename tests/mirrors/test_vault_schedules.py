"""Two machines share a folder, while people edit it and changes arrive late."""

import os
import random

import pytest

from tests.support.stores import exchange

SEEDS = range(int(os.environ.get("VAULT_SEEDS", "3")))


class World:
    def __init__(self, machines, folder, rng):
        self.machines, self.folder, self.rng = machines, folder, rng
        self.written = set()

    def new_text(self):
        self.written.add(text := f"text{len(self.written)}x")
        return text

    def note(self):
        return self.rng.choice(sorted(self.folder.rglob("*.md")) or [None])

    def memory(self):
        machine = self.rng.choice(self.machines)
        found = sorted(machine.list(limit=0), key=lambda record: record["content"])
        return machine, self.rng.choice(found)["id"] if found else None

    def save(self):
        self.rng.choice(self.machines).save(self.new_text())

    def edit(self):
        machine, key = self.memory()
        if key:
            machine.edit(id=key, content=self.new_text(), tag=[self.rng.choice("ab")])

    def relate(self):
        machine, key = self.memory()
        if key:
            machine.save(self.new_text(), solves=key)

    def write_note(self):
        text = self.new_text()
        (self.folder / f"{len(self.written)}.md").write_text(text)

    def edit_note(self):
        """By appending, so that the person never overwrites an edit of their own."""
        if path := self.note():
            path.write_text(f"{path.read_text().rstrip()} {self.new_text()}\n")

    def rename_note(self):
        if path := self.note():
            path.rename(self.folder / f"moved {self.rng.random()}.md")

    def sync_vault(self):
        self.rng.choice(self.machines).sync_vault()

    def upkeep(self):
        self.rng.choice(self.machines).engine.upkeep()

    def exchange(self):
        exchange(*self.machines)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("passes", ["sync_vault", "upkeep"])
def test_no_text_is_lost_and_all_comes_to_rest(new_local, tmp_path, monkeypatch, seed, passes):
    if passes == "upkeep":  # It then does without a sweep where it can.
        monkeypatch.setattr("ygg.mirrors.vault.vault._LARGE_NOTES", 1)
    rng, folder = random.Random(seed), tmp_path / "notes"
    machines = [new_local("laptop"), new_local("desktop")]
    for machine in machines:
        machine.set_vault(folder=str(folder))
    world = World(machines, folder, rng)
    steps = "save edit edit relate write_note edit_note edit_note rename_note exchange exchange"
    for step in rng.choices(steps.split() + [passes] * 6, k=50):
        getattr(world, step)()
    for machine in machines * 3:
        world.exchange()
        machine.sync_vault()

    def everything():
        notes = {path: path.read_bytes() for path in folder.rglob("*.md")}
        return [machine.root() for machine in machines], notes

    roots, notes = everything()
    assert [machine.sync_vault()["problems"] for machine in machines] == [[], []]
    assert everything() == (roots, notes)
    history = b"".join(machines[0].shared_lines()).decode()
    assert {text for text in world.written if text not in history} == set()
    for record in machines[0].list(limit=0):
        own = [raw.decode() for raw in notes.values() if f'id: "{record["id"]}"' in raw.decode()]
        assert any(text.rstrip().endswith(f"\n{record['content']}") for text in own)
    machines[0].reset(all=True), world.exchange(), machines[1].sync_vault()
    assert everything()[1] == {}
