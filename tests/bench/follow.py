"""What following costs, with many projects: python -m tests.bench.follow [--projects N]"""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path

from tests.bench.upstream_driver import corpus
from tests.support.machine import Machine
from ygg.system.places.claude_folders import slug_of
from ygg_sync.locks import is_held

_NOTES_EACH = 10


def _write_notes(user, projects):
    texts = iter(corpus(projects * _NOTES_EACH))
    for number in range(projects):
        (folder := user / f"project{number}").mkdir()
        (memory := user / ".claude/projects" / slug_of(str(folder)) / "memory").mkdir(parents=True)
        for name in range(_NOTES_EACH):
            (memory / f"{name}.md").write_text(str(next(texts)))
    return folder, memory


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--projects", type=int, default=50)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (user := Path(scratch, "user")).mkdir()
        os.environ.update(HOME=str(user), YGG_PORT="0", YGG_AUTOSTART="off")
        folder, memory = _write_notes(user, options.projects)
        machine = Machine(Path(scratch, "home")).start()
        try:
            start = time.perf_counter()
            machine.run("follow", "on", "--yes", cwd=folder)
            print(f"follow on, {options.projects * _NOTES_EACH} notes: {_since(start):.2f} s")
            (memory / "new.md").write_text("zq001qz")
            event, start = {"hook_event_name": "Stop", "cwd": str(folder)}, time.perf_counter()
            machine.run("hook", "handover", stdin=json.dumps(event))
            print(f"the hook: {_since(start) * 1000:.0f} ms")
            while not machine.client.recall("zq001qz"):
                time.sleep(0.02)
            print(f"from the turn's end until a new note is found: {_since(start):.2f} s")
            while is_held(machine.client.home.run / "follow-worker.lock"):
                time.sleep(0.02)
        finally:
            machine.close()


def _since(start):
    return time.perf_counter() - start


if __name__ == "__main__":
    main()
