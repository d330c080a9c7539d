"""Does the agent hold the memory that its task needs, and none that misleads?

    python -m tests.bench.holding [SCENARIO.json ...] [--later MEMORIES.jsonl]

A scenario has `origins` (folder: remote), `files` to create, `memories` and `tasks`. `in` is
`global`, a folder, or FOLDER@BRANCH for a worktree. After its memories, 200 later lessons and fixes
are saved in the first repository, so that the brief has to choose. A task is held if the brief and
the prompt's context have all its `needs`, and misled if they have one of its `never`.

It uses only the client and the hook, so with PYTHONPATH set it measures an earlier release too.
"""

import argparse
import contextlib
import inspect
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.checkouts import git, repository
from ygg import Client

LATER = 200


def folder_of(top, name):
    name, _, branch = name.partition("@")
    folder = top / (f"{name}-{branch}" if branch else name)
    if branch and not folder.exists():
        git(top / name, "worktree", "add", "-b", branch, folder)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def later_texts(path):
    if not path:
        return [f"Job {n} stalled until its lock file {n:x}.lck was removed" for n in range(LATER)]
    return [json.loads(line)["content"] for line in path.read_text("utf-8").splitlines()[:LATER]]


def fill(top, scenario, later):
    for name, origin in scenario["origins"].items():
        repository(top / name, origin)
    for name in scenario.get("files", ()):
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).touch()
    first = next(iter(scenario["origins"]))
    noise = [
        {"in": first, "type": ("lesson", "fix")[number % 2], "content": text}
        for number, text in enumerate(later)
    ]
    known = inspect.signature(Client.remember).parameters
    for memory in scenario["memories"] + noise:
        fields = {name: value for name, value in memory.items() if name in known}
        with contextlib.chdir(folder_of(top, memory["in"])):
            project = "global" if memory["in"] == "global" else None
            Client().remember(**fields, project=project, allow_secret=True)


def context_of(folder, session, prompt):
    reply = subprocess.run(
        [sys.executable, "-m", "ygg", "hook", "prompt", "--brief"],
        input=json.dumps({"session_id": session, "cwd": str(folder), "prompt": prompt}),
        cwd=folder,
        capture_output=True,
        text=True,
        check=True,
    )
    assert not reply.stderr, reply.stderr
    return json.loads(reply.stdout)["hookSpecificOutput"]["additionalContext"]


def measure(path, later):
    scenario = json.loads(path.read_text("utf-8"))
    held = misled = longest = 0
    with tempfile.TemporaryDirectory() as scratch:
        top = Path(scratch)
        os.environ.update(HOME=scratch, YGG_HOME=str(top / "home"), YGG_PORT="0")
        try:
            fill(top, scenario, later)
            for number, task in enumerate(scenario["tasks"]):
                text = context_of(folder_of(top, task["in"]), str(number), task["prompt"])
                missing = [each for each in task["needs"] if each not in text]
                wrong = [each for each in task["never"] if each in text]
                held, misled = held + (not missing), misled + bool(wrong)
                longest = max(longest, len(text))
                if missing or wrong:
                    print(f"  {task['in']}: {task['prompt']!r} lacks {missing}, has {wrong}")
        finally:
            subprocess.run([sys.executable, "-m", "ygg", "stop"], cwd=top, capture_output=True)
    total = len(scenario["tasks"])
    print(f"{path.name}: held {held} of {total}, misled in {misled}; at most {longest} characters")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    own = Path(__file__).with_name("tides.json")
    parser.add_argument("scenarios", nargs="*", type=Path, default=[own])
    parser.add_argument("--later", type=Path, help="JSON lines with `content`. Default: made up")
    arguments = parser.parse_args()
    for each in arguments.scenarios:
        measure(each, later_texts(arguments.later))
