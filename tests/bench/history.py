"""Editing a memory with 2,000 versions, against one with 30, among 10,000 memories.

python -m tests.bench.history
"""

import statistics
import tempfile
import time
from pathlib import Path

from tests.bench.upstream_driver import corpus
from tests.support.stores import Local
from ygg_sync import change

ROUNDS = 60


def with_versions(local, number, count):
    key, made = f"ygg_{number:032x}", []
    for stamp in range(count):
        fields = {"content": f"version {stamp} of the firing schedule"}
        made.append(change.write(key, stamp, "n", fields, [each.id for each in made[-1:]]))
    local.take(each.line for each in made)
    return key


def edit_ms(local, key, text):
    """By the clock, and of CPU, which waiting for the disk does not blur."""
    wall, cpu = time.perf_counter(), time.process_time()
    local.edit(id=key, content=text)
    return (time.perf_counter() - wall) * 1000, (time.process_time() - cpu) * 1000


def main():
    with tempfile.TemporaryDirectory() as name:
        local = Local(Path(name, "home"))
        local.take(
            change.write(f"ygg_f{number:031x}", 1, "n", {"content": text, "project": project}).line
            for number, (project, text) in enumerate(corpus(10_000))
        )
        long = with_versions(local, ROUNDS, 2000)
        rounds = [
            [edit_ms(local, key, f"edit {number}") for key in (short, long)]
            for number, short in enumerate([with_versions(local, n, 30) for n in range(ROUNDS)])
        ]
        local.engine.close()
    for clock, name in enumerate(("elapsed", "CPU")):
        few, many = (statistics.median(each[which][clock] for each in rounds) for which in (0, 1))
        print(f"{name}: {few:.2f} ms with 30, {many:.2f} ms with 2,000: {many / few:.2f} times")


if __name__ == "__main__":
    main()
