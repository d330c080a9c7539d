"""How often the right memory is found, and how often the prompt hook speaks when it should not.

    python -m tests.bench.retrieval FOLDER [--model granite] [--half held-out] [--keep DIR] [--json]

FOLDER holds one folder for each set; docs/performance.md gives their format.
"""

import argparse
import hashlib
import json
import math
import statistics
import tempfile
from pathlib import Path

from ygg.operations.engine import Engine
from ygg.operations.memories import recall
from ygg.system.home import Home
from ygg.system.settings import Settings
from ygg_sync.change import write

_DEPTH = 10
_Z = 1.96
_HALVES = ("tuning", "held-out")
_SILENT_CLASSES = ("chore", "other-task")


def read(path):
    lines = path.read_text("utf-8-sig").split("\n") if path.exists() else []
    return [json.loads(line) for line in lines if line.strip()]


def prompts(path, half):
    """Queries for the same memory, such as one and its misspelt copy, are in the same half."""

    def half_of(row):
        name = min(row["relevant"]) if row.get("relevant") else row["query"]
        return _HALVES[hashlib.sha256(str(name).encode()).digest()[0] % 2]

    return [row for row in read(path) if half in (None, half_of(row))]


def key_of(name):
    return "ygg_" + hashlib.sha256(str(name).encode()).hexdigest()[:32]


def share(outcomes):
    """With Wilson's 95% interval."""
    count, mean = len(outcomes), statistics.fmean(outcomes)
    centre = mean + _Z**2 / (2 * count)
    reach = _Z * math.sqrt(mean * (1 - mean) / count + _Z**2 / (4 * count**2))
    return mean, *((centre + sign * reach) / (1 + _Z**2 / count) for sign in (-1, 1))


def average(values):
    mean, reach = statistics.fmean(values), _Z * statistics.pstdev(values) / math.sqrt(len(values))
    return mean, max(0, mean - reach), min(1, mean + reach)


def load(engine, folder):
    """All at one fixed time, so that a kept home gets the same changes again."""
    with engine.store.write() as transaction:
        transaction.add(
            write(
                key_of(memory["id"]),
                1,
                "set",
                {name: memory[name] for name in ("content", "project", "type") if name in memory},
                (),
            )
            for memory in read(folder / "memories.jsonl")
        )
    if problem := engine.run("embed_missing", {})["error"]:
        raise SystemExit(problem)


def measure(engine, folder, half):
    """Searches are store-wide, and are not told the query's project."""

    def ids(operation, **arguments):
        return [hit["id"] for hit in engine.run(operation, arguments | {"count_use": False})]

    ranks, shown = [], []
    for query in prompts(folder / "queries.jsonl", half):
        right = set(map(key_of, query["relevant"]))
        found = ids("search", query=query["query"], limit=_DEPTH)
        ranks.append(next((at for at, key in enumerate(found, 1) if key in right), math.inf))
        shown.append(not right.isdisjoint(ids("relevant", prompt=query["query"])))
    figures = {
        "recall@1": share([rank == 1 for rank in ranks]),
        "recall@3": share([rank <= 3 for rank in ranks]),
        f"MRR@{_DEPTH}": average([1 / rank for rank in ranks]),
        "hook recall": share(shown),
    }
    spoken = {}
    for prompt in prompts(folder / "negatives.jsonl", half):
        name = "hook noise" if prompt["class"] in _SILENT_CLASSES else f"hook on {prompt['class']}"
        spoken.setdefault(name, []).append(bool(ids("relevant", prompt=prompt["query"])))
    return figures | {name: share(outcomes) for name, outcomes in spoken.items()}


def evaluate(folder, home_path, model, half=None):
    home = Home(home_path)
    engine = Engine(home, Settings(home, {"embed_backend": "builtin", "embed_model": model}))
    try:
        load(engine, folder)
        return measure(engine, folder, half)
    finally:
        engine.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="", help="a built-in model; default: keywords alone")
    parser.add_argument("--half", choices=_HALVES, help="of the prompts; default: all")
    parser.add_argument("--keep", type=Path, help="keep the stores and their vectors here")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    sets = sorted(path.parent for path in arguments.folder.rglob("queries.jsonl"))
    if not sets:
        parser.error(f"no folder in {arguments.folder} has a queries.jsonl")
    # On a busy machine, keywords would otherwise answer for a model that is late.
    recall._SEARCH_WAIT_S = recall._PROMPT_WAIT_S = 600
    results = {}
    with tempfile.TemporaryDirectory() as scratch:
        for folder in sets:
            home = Path(arguments.keep or scratch, folder.name)
            results[folder.name] = evaluate(folder, home, arguments.model, arguments.half)
            for name, (mean, low, high) in () if arguments.json else results[folder.name].items():
                print(f"{folder.name:12} {name:16} {mean:.3f}  ({low:.2f}-{high:.2f})", flush=True)
    if arguments.json:
        print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
