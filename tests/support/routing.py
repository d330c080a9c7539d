"""Scores routing on the labelled stores. Core entries are left out, as they are of the labels."""

import json
from pathlib import Path
from typing import NamedTuple

from ygg import loadout
from ygg.loadout import hook, model
from ygg.loadout.memories import MemoryFolder

FIXTURES = Path(__file__).parents[1] / "fixtures" / "loadout"
# Each has a MEMORY.md folder and model-labelled prompts. Never tune on the last two.
STORES = {
    "ferry": (FIXTURES / "store" / "memory", FIXTURES / "routing.jsonl"),
    **{
        name: (FIXTURES / name / "memory", FIXTURES / name / "routing.jsonl")
        for name in "greenhouse handbook clinic newsroom arcade held-out courier".split()
    },
}
# The ferry labels use loadout-os's id, which lost a letter.
_IDS = {"facturation-lectronique": "facturation-electronique"}


class Outcome(NamedTuple):
    prompt: str
    kind: str
    expected: set
    found: set


def records_of(name):
    store = MemoryFolder(STORES[name][0])
    return [each | {"path": str(store.folder / each["path"])} for each in store.records]


def outcomes(name, scratch, others=()):
    """`others` are more entries for the same index."""
    Path(scratch, "index.json").write_bytes(
        model.encoded({"entries": [*records_of(name), *others]})
    )
    resolution = loadout.resolve(global_dir=scratch, project=scratch, environ={})
    results = []
    for line in STORES[name][1].read_text("utf-8").splitlines():
        case = json.loads(line)
        shown = hook.fit(loadout.plan(case["prompt"], resolution).on_demand).matches
        expected = {_IDS.get(each, each) for each in case["expected"]}
        results.append(Outcome(case["prompt"], case["kind"], expected, {m.entry.id for m in shown}))
    return results


def precision_and_recall(results):
    right = sum(len(each.expected & each.found) for each in results)
    found, expected = (
        sum(len(getattr(e, side)) for e in results) for side in ("found", "expected")
    )
    return right / max(1, found), right / max(1, expected)
