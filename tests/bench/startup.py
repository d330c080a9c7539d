"""Whole-process times against release 0.1, taking turns: python -m tests.bench.startup"""

import json
import os
import statistics
import subprocess
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from tests.bench.harness import elapsed_ms
from tests.support import release
from tests.support.machine import YGG, Machine

ROUNDS = 60
MEMORIES = 1000
_HELLO = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {}}


def jobs(round):
    event = {"session_id": f"s{round}", "prompt": "what about note 7 and the kiln"}
    yield "Session-start hook", ["hook", "session-start"], event
    yield "Prompt hook", ["hook", "prompt"], event
    yield "ygg recall", ["recall", "kiln note"], {}
    yield "ygg mcp, first reply", ["mcp"], _HELLO


def main():
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ.update(YGG_PORT="0", YGG_PROJECT="shop")
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        # Both through PYTHONPATH, so that finding modules costs the same.
        here = Path(__file__).parents[2]
        versions = release.unpack(Path(scratch, "0.1")), release.variables(here)
        machines = [Machine(Path(scratch, str(n)), env=env) for n, env in enumerate(versions)]
        for machine in machines:
            stack.callback(machine.close)
            machine.start()
            for number in range(MEMORIES):
                machine.save(f"note {number} about the kiln")
        times = defaultdict(lambda: ([], []))
        for round in range(ROUNDS):
            for name, arguments, given in jobs(round):
                for side, machine in enumerate(machines):
                    run = partial(subprocess.check_output, [*YGG, *arguments], env=machine.env)
                    stdin = json.dumps(given).encode() + b"\n"
                    times[name][side].append(elapsed_ms(partial(run, input=stdin, cwd=scratch)))
        for name, sides in times.items():
            old, new = map(statistics.median, sides)
            print(f"{name}: {old:.1f} ms in 0.1, {new:.1f} ms now: {new / old:.2f}x")


if __name__ == "__main__":
    main()
