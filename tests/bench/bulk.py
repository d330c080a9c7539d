"""Changing many memories in one step, through a real daemon: python -m tests.bench.bulk"""

import os
import tempfile
import time
from pathlib import Path

from tests.bench.web import fill
from tests.support.machine import Machine
from ygg.operations.memories.bulk import MAX_CROSSING

_SIZES = (40, 10_000)
_STEPS = {
    "Archive": {"action": "archive"},
    "Add a tag": {"action": "tag", "name": "checked"},
    "Move to another project": {"action": "move", "to": "other"},
    "Move to another space": {"action": "move", "to": "billing", "to_space": "work"},
    "Delete": {"action": "delete"},
}


def timed(work, *leading, **named):
    start = time.perf_counter()
    return work(*leading, **named), f"{1000 * (time.perf_counter() - start):.0f}"


def rows(client, size):
    for name, step in _STEPS.items():
        chosen = client.list_ids()[: min(size, MAX_CROSSING) if "to_space" in step else size]
        _, preview_ms = timed(client.change_many, ids=chosen, dry_run=True, **step)
        done, step_ms = timed(client.change_many, ids=chosen, **step)
        assert len(done["changed"]) == len(chosen)
        undo_ms = timed(client.undo, done["undo"])[1] if done["undo"] else ""
        yield f"| {name} | {len(chosen):,} | {preview_ms} | {step_ms} | {undo_ms} |"


def main():
    os.environ.update(YGG_PORT="0", YGG_SYNC_PORT="0", YGG_SYNC_HOST="127.0.0.1")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HOME"] = scratch
        machine = Machine(Path(scratch, "laptop"))
        fill(machine, sum(_SIZES))
        try:
            client = machine.start().client
            client.new_space("work"), client.move_project("billing", "work")
            print("| Step | Memories | Preview, ms | Step, ms | Undo, ms |\n|---|--:|--:|--:|--:|")
            for size in _SIZES:
                print(*rows(client, size), sep="\n", flush=True)
        finally:
            machine.close()


if __name__ == "__main__":
    main()
