"""What the tool hook shows and costs, and when nudges fire.

python -m tests.bench.capture fixes FAILURES.jsonl MEMORIES.jsonl [--part tuning]
python -m tests.bench.capture nudges [ORDINARY.jsonl ...] [--part tuning]
python -m tests.bench.capture cost

A failure is `{conversation, command, error, exception}`, a memory `{content}`, and an ordinary
prompt `{query}`. Conversations are split in two by a hash; the rules were tuned on one part.
The prompts in `fixtures/capture` are model-written and model-labelled.
"""

import argparse
import json
import math
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from hashlib import sha256
from pathlib import Path

from tests.support.machine import Machine
from tests.support.samples import FIXTURES
from tests.support.stores import Local
from ygg.agents.hooks.events import Event
from ygg.agents.hooks.respond import respond
from ygg.domain.rule_detection import lasting_sentence
from ygg.system.thin_client import Invocation

UNRELATED = 500
DRAWS = 5
# Fewer words than this, such as "AssertionError: assert False", could be any failure.
SPECIFIC_WORDS = 4


def rows_of(path):
    return [json.loads(line) for line in Path(path).read_text("utf-8").splitlines()]


def part_of(row):
    return ("tuning", "held-out")[sha256(str(row["conversation"]).encode()).digest()[0] % 2]


def shown_after(local, failure):
    payload = {"tool_name": "Bash", "tool_input": {"command": failure["command"]}}
    stdin = json.dumps(payload | {"error": failure["error"]}).encode()
    event = Event(Invocation(math.inf, os.getcwd(), ["tool"], {"YGG_PROJECT": "shop"}, stdin))
    return respond(
        event, local.home, lambda name, given, at: local.engine.run(name, given, place=at)
    )


def fixes(folder, options):
    failures = [row for row in rows_of(options.files[0]) if part_of(row) == options.part]
    errors = {row["exception"] for row in failures}
    specific = sorted(error for error in errors if len(error.split()) >= SPECIFIC_WORDS)
    local, total = Local(folder), Counter()
    for row in rows_of(options.files[1])[:UNRELATED]:
        local.save(row["content"], type="lesson", allow_secret=True, hint_similar=False)
    for draw in range(DRAWS):
        chosen = random.Random(draw).sample(specific, len(specific) // 2)
        saved = {
            error: local.save(f"When it fails with `{error}`, use the project's venv.", type="fix")
            for error in chosen
        }
        count = Counter()
        for failure in failures:
            reply, right = shown_after(local, failure), saved.get(failure["exception"])
            group = "known" if right else "rest"
            is_hit = right[:12] in reply if right else bool(reply)
            count.update([group, *([f"{group} hit"] if is_hit else [])])
            if options.verbose and is_hit != bool(right):
                print(group, repr(failure["exception"] or failure["error"][-90:]), reply[260:400])
        print(f"draw {draw}: {_shares(count)}")
        total += count
        local.reset(type="fix")
    print(f"{options.part}, {len(failures)} failures: {_shares(total)}")
    local.engine.close()


def _shares(count):
    right, other = (count[f"{group} hit"] / count[group] for group in ("known", "rest"))
    return f"right fix {right:.1%} of {count['known']}; anything {other:.1%} of {count['rest']}"


def nudges(_folder, options):
    groups = defaultdict(list)
    for name in ("prompts", "decisions"):
        for row in rows_of(FIXTURES / "capture" / f"{name}.jsonl"):
            if row["part"] == options.part:
                groups[f"{name}, {'lasting' if row['lasting'] else 'ordinary'}"] += [row["prompt"]]
    groups |= {path: [row["query"] for row in rows_of(path)] for path in options.files}
    for name, prompts in groups.items():
        fired = [prompt for prompt in prompts if lasting_sentence(prompt)]
        print(f"{name}: fires on {len(fired)} of {len(prompts)}")
        if options.verbose:
            print(*(set(prompts) - set(fired) if name.endswith("lasting") else fired), sep="\n")


def _processor_ms(command, stdin, env):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(command, input=stdin, env=env, capture_output=True, check=True)
    assert not done.stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return 1000 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def cost(folder, _options):
    ran = {"tool_name": "Bash", "tool_input": {"command": "pytest -q"}}
    built = {"tool_name": "Bash", "tool_input": {"command": "make"}}
    events = {
        "a command that passed": built | {"tool_response": {"stdout": "ok\n" * 500}},
        "a file with no note": {"tool_name": "Read", "tool_input": {"file_path": "cart.py"}},
        "a failure with no output": ran | {"error": "Exit code 1"},
        "an error with no fix": ran | {"error": "Exit code 1\nKeyError: 'sku'"},
    }
    machine, samples = Machine(folder).start(), defaultdict(list)
    env = {**os.environ, "YGG_HOME": str(folder)}
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    hook = [sys.executable, "-P", "-m", "ygg", "hook", "tool", "--host", "claude"]
    try:
        for _ in range(60):
            samples["bare Python"].append(_processor_ms([sys.executable, "-c", ""], b"", env))
            for name, event in events.items():
                stdin = json.dumps(event | {"session_id": "one"}).encode()
                samples[name].append(_processor_ms(hook, stdin, env))
    finally:
        machine.close()
    bare = statistics.median(samples["bare Python"])
    for name, each in samples.items():
        print(f"{name}: {statistics.median(each):.1f} ms, {statistics.median(each) / bare:.2f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["fixes", "nudges", "cost"])
    parser.add_argument("files", nargs="*")
    parser.add_argument("--part", choices=["tuning", "held-out"], default="held-out")
    parser.add_argument("--verbose", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        globals()[options.what](Path(folder), options)


if __name__ == "__main__":
    main()
