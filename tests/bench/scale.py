"""How ygg's costs grow with the store: python -m tests.bench.scale [SIZE ...] [--plot FILE]"""

import argparse
import itertools
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from tests.bench import harness, plot
from tests.bench.harness import Traffic, elapsed_ms, median_of
from tests.bench.nodes import YggNode, queries
from tests.bench.upstream_driver import corpus

_SAMPLES = 60
_QUIET_S = 4


def figures(a, b, traffic, size):
    call = a.client.call
    for space, first in (("work", 0), ("client", 5)):
        a.put_in_space(space, [f"project{number}" for number in range(first, first + 5)])
    if a.count() < size:
        a.bulk_load(size)
    size = a.count()
    time.sleep(_QUIET_S)
    yield "First sync, µs a memory", elapsed_ms(partial(b.link, a)) * 1000 / size
    assert b.count() == size
    time.sleep(_QUIET_S)
    yield "Disk, MB", sum(path.stat().st_size for path in b.db.parent.glob("ygg.sqlite*")) / 1e6

    def one_difference():
        a.bulk_load(1, seed=size)
        b.reconcile()

    yield "Reconcile one difference, KB", traffic.during(one_difference) / 1000
    keys = []
    yield (
        "Write, ms",
        median_of(
            lambda pair: keys.append(call("remember", project=pair[0], content=pair[1])["id"]),
            corpus(_SAMPLES, seed=size + 1),
        ),
    )
    yield "Keyword search, ms", median_of(a.search, queries(_SAMPLES))
    projects = (f"project{number % 20}" for number in range(_SAMPLES))
    yield "Brief, ms", median_of(lambda project: call("brief", project=project), projects)

    peak_mib = b.usage()["peak_rss_mib"]
    b.stop()  # Two wipes would share the cores.
    started = time.perf_counter()
    yield "Delete, ms", median_of(a.client.delete, keys[:5])
    waits = []
    for number in itertools.count():
        waits.append(elapsed_ms(partial(a.remember, f"written during the wipe {number}")))
        if not a.client.post("/status")["erasure_pending"]:
            break
        time.sleep(0.2)
    yield "Deleted bytes gone, s", time.perf_counter() - started
    yield "Slowest write meanwhile, ms", max(waits)
    yield "Peak daemon memory, MB", max(a.usage()["peak_rss_mib"], peak_mib) * 2**20 / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--keep", type=Path, help="keep the filled stores here for the next run")
    options = parser.parse_args()
    harness.isolate()
    table = {}
    for size in options.sizes:
        with (
            tempfile.TemporaryDirectory() as folder,
            YggNode(Path(options.keep or folder, str(size)), 20000, 20001) as a,
            YggNode(Path(folder, "b"), 20002, 20003) as b,
        ):
            for figure, value in figures(a, b, Traffic([20001, 20003]), size):
                table.setdefault(figure, []).append(value)
                print(f"{size:,}: {figure}: {value:,.1f}", file=sys.stderr)
            a.client.unlink(a.client.peers()[0]["name"])
    print("| Memories |", " | ".join(f"{size:,}" for size in options.sizes), "|")
    print("|---|" + "--:|" * len(options.sizes))
    for figure, values in table.items():
        print(f"| {figure} |", " | ".join(f"{value:,.1f}" for value in values), "|")
    if options.plot:
        options.plot.write_text(plot.growth(options.sizes, table), "utf-8")


if __name__ == "__main__":
    main()
