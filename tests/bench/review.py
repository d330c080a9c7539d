"""Times review and the vault on a large store: `python -m tests.bench.review [--memories N]`.

The target: `review` at 10,000 memories takes seconds.
"""

import argparse
import os
import random
import resource
import sys
import tempfile
import time
from pathlib import Path

from tests.bench.upstream_driver import corpus
from tests.support.stores import Local
from ygg.domain.keys import new_key

TARGET_S = 10
PLANTED = {"exact_duplicate": 100, "near_duplicate": 100, "contradiction": 100}


def fill(local, count):
    """All in one project, which is the worst case. Some texts are copied, reworded or denied."""
    texts = [text for _, text in corpus(count - sum(PLANTED.values()))]
    chosen = iter(random.Random(1).sample(texts, sum(PLANTED.values())))
    for kind, vary in {
        "exact_duplicate": lambda text: text,
        "near_duplicate": lambda text: text.rsplit(" ", 2)[0] + " quite simply",
        "contradiction": lambda text: f"never {text}",
    }.items():
        texts += [vary(next(chosen)) for _ in range(PLANTED[kind])]
    with local.store.write() as transaction:
        transaction.add(
            local.context.change(new_key("shared"), {"content": text, "project": "shop"})
            for text in texts
        )


def timed(label, work):
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"{label:<34}{wall:7.2f} s, {cpu:6.2f} s of CPU")
    return result, wall


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memories", type=int, default=10_000)
    count = parser.parse_args().memories
    for name in [name for name in os.environ if name.startswith("YGG_")]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as scratch:
        local, notes = Local(Path(scratch, "home")), Path(scratch, "notes")
        fill(local, count)
        queue, seconds = timed(f"review of {count} memories", local.review)
        print(f"  planted {PLANTED}\n  found   {queue['counts']}")
        timed("quality", local.quality)
        timed("review --apply", local.review_apply)
        timed("review --undo", local.review_undo)
        timed("vault: first export", lambda: local.set_vault(folder=str(notes)))
        timed("vault: the pass after it", local.sync_vault)
        timed("vault: a pass with nothing to do", local.sync_vault)
        local.save("One more")
        timed("vault: upkeep after one write", local.engine.upkeep)
        local.engine.close()
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB")
    return int(queue["counts"] != PLANTED or (count <= 10_000 and seconds > TARGET_S))


if __name__ == "__main__":
    sys.exit(main())
