"""The CPU of a write with a vault, against none: python -m tests.bench.vault [MEMORIES]

Two homes hold the same memories and take turns. A daemon's figure is its whole process over a
pause after each write, so it includes upkeep and the file events that its own notes cause.
"""

import os
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tests.bench.upstream_driver import corpus
from tests.support.machine import Machine
from ygg.domain.keys import new_key

ROUNDS = 20
PAUSE_S = 0.7
TARGET = 3


def cpu_s(machine):
    if not machine.process or machine.process.poll() is not None:
        return time.process_time()
    # The id of another process's CPU clock, as clock_getcpuclockid(3) makes it on Linux.
    return time.clock_gettime(~machine.process.pid << 3 | 2)


def filled(stack, folder, memories):
    machine = Machine(folder)
    stack.callback(machine.close)
    with machine.client.in_process() as context, context.store.write() as transaction:
        transaction.add(
            context.change(new_key("shared"), {"content": text, "project": project})
            for project, text in memories
        )
    return machine


def measure(machines, project, label, pause_s):
    """Returns the ratios. The first round only warms up."""
    spent = {kind: [0.0, 0.0] for kind in ("Save", "Edit")}
    for number in range(ROUNDS + 1):
        for side, machine in enumerate(machines):
            start = cpu_s(machine)
            key = machine.client.remember(f"{label}: glaze {number}", project=project)["id"]
            time.sleep(pause_s)
            middle = cpu_s(machine)
            machine.client.edit(key, f"{label}: slip {number}")
            time.sleep(pause_s)
            if number:
                spent["Save"][side] += middle - start
                spent["Edit"][side] += cpu_s(machine) - middle
    for kind, sides in spent.items():
        bare, kept = (1000 * each / ROUNDS for each in sides)
        print(f"{kind}, {label}: {bare:.1f} ms, {kept:.1f} ms with a vault: {kept / bare:.1f}x")
    return [kept / bare for bare, kept in spent.values()]


def main(count=10_000):
    os.environ.update(YGG_PORT="0", YGG_SYNC_PORT="0", YGG_SYNC_HOST="127.0.0.1")
    os.environ["YGG_AUTOSTART"] = "off"
    memories = list(corpus(count))
    project = memories[0][0]
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        machines = [filled(stack, Path(scratch, name), memories) for name in ("bare", "kept")]
        notes = Path(scratch, "notes")
        assert machines[1].client.call("set_vault", folder=str(notes))["notes"] == count
        ratios = measure(machines, project, "no daemon", 0)
        for machine in machines:
            machine.start()
        while True:  # Until the daemons have done what they do at the start.
            before = sum(map(cpu_s, machines))
            time.sleep(3)
            if sum(map(cpu_s, machines)) - before < 0.005:
                break
        ratios += measure(machines, project, "daemon", PAUSE_S)
        edited = [path for path in notes.rglob("*daemon-glaze*") if ": slip " in path.read_text()]
        assert len(edited) == 2 * (ROUNDS + 1)
    return int(max(ratios) > TARGET)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
