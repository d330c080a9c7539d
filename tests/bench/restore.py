"""What a restore costs: python -m tests.bench.restore [MEMORIES [SPACES]]

Every memory was deleted since the backup. Each restore is a process of its own, on a fresh copy.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tests.support.machine import YGG
from ygg import Client
from ygg.domain.keys import new_key

_BATCH = 2000


def fill(home, count, spaces, backup):
    """Returns one memory's id."""
    client = Client(home)
    ids = [client.new_space(f"space-{number}")["id"] for number in range(spaces)]
    for id in ids:
        client.move_project(f"p-{id}", id)
    keys = [new_key(ids[number % spaces]) for number in range(count)]
    batches = [keys[at : at + _BATCH] for at in range(0, count, _BATCH)]
    with client.in_process() as context:
        for batch in batches:
            with context.store.write() as transaction:
                transaction.add(
                    context.change(key, {"content": f"note {key}", "project": f"p-{key[-10:]}"})
                    for key in batch
                )
    client.export(backup)
    with client.in_process() as context:
        for batch in batches:
            with context.store.write() as transaction:
                transaction.delete(batch)
    return keys[0]


def main(count=100_000, spaces=50):
    os.environ["YGG_AUTOSTART"] = "off"
    with tempfile.TemporaryDirectory() as scratch:
        home, backup = Path(scratch, "home"), Path(scratch, "backup.jsonl")
        # In a child, since a process that we start counts our own memory in its peak.
        with ProcessPoolExecutor(1) as pool:
            key = pool.submit(fill, home, count, spaces, backup).result()
        for number, wish in enumerate(([key], ["--project", f"p-{key[-10:]}"], ["--all"])):
            env = os.environ | {"YGG_HOME": str(shutil.copytree(home, f"{home}{number}"))}
            command, start = [*YGG, "restore", *wish, "--from", backup, "--yes"], time.monotonic()
            with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL) as process:
                _, status, used = os.wait4(process.pid, 0)
            assert status == 0
            print(
                f"{wish[0]}: {time.monotonic() - start:.1f} s, "
                f"{used.ru_utime + used.ru_stime:.1f} s of CPU, {used.ru_maxrss >> 10} MB",
                flush=True,
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
