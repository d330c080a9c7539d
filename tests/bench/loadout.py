"""Routing's precision and recall, and its cost over 1,000 entries: python -m tests.bench.loadout"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import tracemalloc
from pathlib import Path

from tests.bench.harness import elapsed_ms
from tests.support import routing
from tests.support.machine import Machine
from ygg.loadout import hook, layers, postings
from ygg.search import wordlists

ENTRIES = 1000
BODY_WORDS = 250
TARGET_MS = 10
_IN_NEW_PROCESS = """
import sys, time
from ygg.loadout import hook
import ygg.operations.engine  # A hook with no daemon has loaded this before it routes.
start = time.perf_counter()
hook.pointers(sys.argv[1], ".", "session", first_prompt=True)
print((time.perf_counter() - start) * 1000)
"""


def write_store(folder, chance):
    """Its words follow Zipf's law: the everyday ones in most topics, invented ones in a few."""
    syllables = [first + second for first in "bdfgklmnprstvz" for second in "aeiou"]
    everyday = (wordlists.COMMON + wordlists.AMBIGUOUS).split()
    words = chance.sample(everyday, len(everyday))
    words += ["".join(chance.choices(syllables, k=3)) for _ in range(12_000)]
    odds = [1 / (rank + 10) for rank in range(len(words))]
    pool = chance.choices(words, odds, k=200_000)

    def text(count):
        return " ".join(chance.choices(pool, k=count))

    folder.mkdir()
    lines, prompts = [], []
    for number in range(ENTRIES):
        keywords = chance.choices(words, k=3) + text(3).split()
        body = ". ".join(text(10) for _ in range(BODY_WORDS // 10))
        front = f"---\nid: topic-{number}\nkeywords: [{', '.join(keywords)}]\n---\n"
        (folder / f"{number}.md").write_text(f"{front}# {text(3)}\n\n{body}\n")
        lines.append(f"- Topic {number} — {text(8)} → `{number}.md`\n")
        prompts.append(f"Please fix the {keywords[0]} {keywords[1]} so that {text(8)}")
    (folder / "MEMORY.md").write_text("".join(lines), "utf-8")
    return prompts[:200], [". ".join(text(10) for _ in range(60)) for _ in range(50)]


def show_quality(scratch):
    print("store        prompts  precision  recall")
    for name in routing.STORES:
        results = routing.outcomes(name, tempfile.mkdtemp(dir=scratch))
        precision, recall = routing.precision_and_recall(results)
        print(f"{name:<12} {len(results):>7}  {precision:>9.2f}  {recall:>6.2f}")


def show(what, times):
    slow = sorted(times)[int(len(times) * 0.95)]
    print(f"{what:<46} median {statistics.median(times):6.2f} ms, 95% under {slow:6.2f} ms")


def through_daemon(home, prompts):
    """Whole hook processes, each prompt with routing and without."""
    machine = Machine(home).start()

    def run(prompt, switch):
        subprocess.run(
            [sys.executable, "-m", "ygg", "hook", "prompt"],
            input=json.dumps({"prompt": prompt, "cwd": os.getcwd()}).encode(),
            env=os.environ | {"AI_LOADOUT_HOOK": switch},
            capture_output=True,
            check=True,
        )

    try:
        run(prompts[0], "on")
        return [
            elapsed_ms(lambda p=prompt: run(p, "on")) - elapsed_ms(lambda p=prompt: run(p, "off"))
            for prompt in prompts
        ]
    finally:
        machine.close()


def main(scratch):
    home = scratch / "home"
    os.environ.update(HOME=str(scratch), USERPROFILE=str(scratch), YGG_HOME=str(home))
    os.environ.update(YGG_AUTOSTART="off", YGG_PORT="0")
    show_quality(scratch)
    short, long = write_store(scratch / "store", random.Random(1))
    os.chdir(scratch)

    def route(prompt):
        return elapsed_ms(lambda: hook.pointers(prompt, scratch, "session", first_prompt=False))

    print(f"\n{ENTRIES} entries of {BODY_WORDS} words; the target is {TARGET_MS} ms")
    show("no index", [route(prompt) for prompt in short])
    refresh = [sys.executable, "-m", "ygg", "loadout", "refresh", "--store", "store"]
    print(f"refresh: {elapsed_ms(lambda: subprocess.check_output(refresh)):.0f} ms")
    tracemalloc.start()
    postings.table_of(layers.resolve().layers[0])
    print(f"held in memory: {tracemalloc.get_traced_memory()[0] / 1e6:.1f} MB")
    tracemalloc.stop()
    assert "topic-0 " in hook.pointers(short[0], scratch, "session", first_prompt=False)
    show("as in the daemon, a prompt of 15 words", [route(prompt) for prompt in short])
    show("as in the daemon, a prompt of 600 words", [route(prompt) for prompt in long])
    command = [sys.executable, "-c", _IN_NEW_PROCESS]
    show("with no daemon", [float(subprocess.check_output([*command, p])) for p in short[:7]])
    show("added to a whole hook, through the daemon", through_daemon(home, short[:40]))
    (scratch / "store" / "0.md").write_text("Edited.\n")
    print(f"the one prompt that notices an edited topic: {max(map(route, short[:10])):.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
