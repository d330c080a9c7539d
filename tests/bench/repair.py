"""Zero one page of each kind in a store of 2,000 memories, and repair it with no other copy.

python -m tests.bench.repair [--seed 0] [--kinds REGEX]
"""

import argparse
import os
import random
import re
import shutil
import sqlite3
import tempfile
import time
from collections import defaultdict
from contextlib import closing
from pathlib import Path

from tests.support import spaces
from tests.support.damage import PAGE_BYTES, zero
from tests.support.stores import Local
from ygg import Client
from ygg.store.recovery import check
from ygg_sync import change

MEMORIES = 2000


def fill(home):
    local = Local(home)
    local.new_space(name="work", remotes=[spaces.ACME], local_models=True)
    local.set_project(project="diary", local=True)
    local.set_project(project="shop", private=True)
    local.take(
        change.write(f"ygg_{n:032x}", 1, "n", {"content": f"note {n}", f"tag:t{n % 9}": True}).line
        for n in range(MEMORIES)
    )
    for project in ("diary", "billing", "shop"):
        local.save(" ".join(f"{project}{n}" for n in range(2000)), project=project)
    spaces.move(local, "billing", "work")
    local.delete(id=local.save("gone " * 5000))
    local.engine.upkeep()
    local.engine.close()


def pages_by_kind(database):
    kinds = defaultdict(list)
    with closing(sqlite3.connect(database)) as db:
        for tree, kind, number in db.execute("SELECT name, pagetype, pageno FROM dbstat"):
            kinds[f"{tree} {kind}"].append(number)
    used = {number for numbers in kinds.values() for number in numbers}
    every = range(1, database.stat().st_size // PAGE_BYTES + 1)
    if free := [number for number in every if number not in used]:
        kinds["free"] = free
    kinds["first free"] = [int.from_bytes(database.read_bytes()[32:36])]
    kinds["first changes leaf"] = kinds["changes leaf"][:1]  # It has the flags and the rules.
    kinds["last changes leaf"] = kinds["changes leaf"][-1:]
    return kinds


def contents(home):
    local = Local(home)
    with closing(local.engine), local.store.read() as db:
        assert check.damaged_pages(db) + check.false_rows(db) == []
        shown = "key, content, project, tags", "*", "*"
        rows = [
            sorted(db.execute(f"SELECT {columns} FROM {table}"))
            for columns, table in zip(shown, ("memories", "projects", "spaces"), strict=True)
        ]
        return rows, len(local.search(query="1999"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kinds", default="")
    options = parser.parse_args()
    chance = random.Random(options.seed)
    with tempfile.TemporaryDirectory() as name:
        os.environ.update(HOME=name, YGG_AUTOSTART="off")
        sound, home = Path(name, "sound"), Path(name, "damaged")
        fill(sound)
        expected, wrong = contents(sound), []
        for kind, numbers in pages_by_kind(sound / "ygg.sqlite").items():
            if not re.search(options.kinds, kind):
                continue
            shutil.rmtree(home, ignore_errors=True)
            zero(shutil.copytree(sound, home) / "ygg.sqlite", chance.choice(numbers))
            start = time.perf_counter()
            result = Client(home).repair()
            took = time.perf_counter() - start
            lost = len(result["lost"]) + result["unnamed_loss"]
            held_changes = "changes leaf" in kind or kind == "changes overflow"
            if contents(home) != expected or (lost and not held_changes):
                wrong.append(kind)
            verdict = "WRONG" if kind in wrong else "whole"
            warned = len(result["warnings"])
            print(f"{kind}: {verdict}, {took:.1f} s, {lost} lost, {warned} warnings", flush=True)
        assert not wrong, wrong
        print("every memory, flag and space came back each time")


if __name__ == "__main__":
    main()
