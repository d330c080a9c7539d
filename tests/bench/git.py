"""`ygg sync` through a bare repository, as a user runs it: python -m tests.bench.git"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.bench import harness
from tests.bench.nodes import YggNode
from tests.bench.upstream_driver import UpstreamNode
from tests.support.repositories import bare, served

_REPEATS = 5
# A small process of its own, since a child starts with its parent's peak memory.
_METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
elapsed = time.perf_counter() - start
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(elapsed * 1000, (usage.ru_utime + usage.ru_stime) * 1000, usage.ru_maxrss / 1024)
"""


def cost(node, *arguments):
    """Of one `ygg sync`: elapsed ms, CPU ms with git's, and the peak memory in MiB."""
    command = [sys.executable, "-S", "-c", _METER, *node.argv, "sync", *map(str, arguments)]
    return tuple(map(float, subprocess.check_output(command, env=node.env, cwd=node.home).split()))


def medians(samples):
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def kilobytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1000


def figures(node, repository, *arguments, seed=1, option="--repo"):
    """Each is a name, a cost, and how much the repository grew."""

    def measured(*arguments):
        before = kilobytes(repository)
        return *cost(node, *arguments), kilobytes(repository) - before

    def one_more(seed):
        node.bulk_load(1, seed=seed)
        return measured()

    yield "First export", measured(option, *arguments)
    node.env.pop("YGG_SYNC_PASSPHRASE", None)
    yield "Nothing to do", medians([measured() for _ in range(_REPEATS)])
    yield "One new memory", medians(map(one_more, range(seed, seed + _REPEATS)))


def ours(folder, memories):
    plain, sealed, bundle = (folder / name for name in ("plain.git", "sealed.git", "memory.bundle"))
    with YggNode(folder / "a", 20000, 20001) as node, YggNode(folder / "b", 20002, 20003) as other:
        node.bulk_load(memories)
        yield from figures(node, plain, plain, "--init")
        yield "First import", (*cost(other, "--repo", plain), 0)
        assert other.count() == node.count()
        node.client.delete(node.client.list(limit=1)[0]["id"])
        yield "One delete, erased", (*cost(node), 0)
        node.run("sync", "--forget", plain)
        yield (
            "Bundle, first export",
            (*cost(node, "--bundle", bundle), bundle.stat().st_size / 1000),
        )
        yield "Bundle, nothing to do", (*cost(node, "--bundle", bundle), 0)
        with served(remote := bare(folder / "remote.git")) as url:
            for name, values in figures(node, remote, url, seed=200):
                yield f"Remote, {name.lower()}", values
            node.run("sync", "--forget", url)
        synced = folder / "synced"
        for name, values in figures(node, synced, synced, "--init", seed=300, option="--folder"):
            yield f"Synced folder, {name.lower()}", values
        node.run("sync", "--forget", synced)
        node.env["YGG_SYNC_PASSPHRASE"] = "a benchmark's passphrase"
        for name, values in figures(node, sealed, sealed, "--init", "--encrypt", seed=100):
            yield f"Encrypted, {name.lower()}", values


def reference(folder, memories, venv):
    """It needs a working tree and a git identity."""
    with UpstreamNode(folder / "reference", 20004, 20005, venv=venv) as node:
        for role in ("AUTHOR", "COMMITTER"):
            node.env |= {f"GIT_{role}_NAME": "bench", f"GIT_{role}_EMAIL": "bench@example.com"}
        # A collection in the background would move files while they are being counted.
        node.env |= {
            "GIT_CONFIG_COUNT": "1",
            "GIT_CONFIG_KEY_0": "gc.auto",
            "GIT_CONFIG_VALUE_0": "0",
        }
        subprocess.run(["git", "init", "--quiet", folder / "tree"], env=node.env, check=True)
        node.bulk_load(memories)
        for name, values in figures(node, folder / "tree", folder / "tree"):
            yield f"yggdrasil-memory, {name.lower()}", values


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memories", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--reference", action="store_true", help="also run it, at the first size")
    options = parser.parse_args()
    venv = harness.reference_environment() if options.reference else None
    harness.isolate()
    print("| Memories | Figure | ms | CPU ms | Peak MiB | Added KB |\n|--:|---|--:|--:|--:|--:|")
    for memories in options.memories:
        with tempfile.TemporaryDirectory() as folder:
            runs = [ours(Path(folder), memories)]
            if venv and memories == options.memories[0]:
                runs.append(reference(Path(folder), memories, venv))
            for name, values in (figure for run in runs for figure in run):
                cells = " | ".join(f"{value:,.0f}" for value in values)
                print(f"| {memories:,} | {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
