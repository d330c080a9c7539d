"""Search through a daemon's REST API, for five words of a stored text.

    python -m tests.bench.search [SIZE ...] [--model granite] [--reference]

With a model, the stored vectors are random: embedding 100,000 texts would take hours, and a search
costs the same. The query is embedded for real.
"""

import argparse
import itertools
import os
import random
import statistics
import tempfile
from pathlib import Path

from tests.bench import harness
from tests.bench.nodes import YggNode
from tests.bench.upstream_driver import UpstreamNode, corpus
from ygg.domain.memory import text_hash
from ygg.models import catalog, embedders, files, vectors
from ygg.store.projections import vectors as stored

_QUERIES = 200
_WORDS = 5


def queries(size):
    chance = random.Random(1)
    for _, text in corpus(min(size, _QUERIES)):
        yield " ".join(chance.sample(text.split()[1:], _WORDS))


def add_random_vectors(node, size, folder):
    import numpy as np

    choice = catalog.ModelChoice("builtin", str(folder))
    space = embedders.LoadedModel(choice, embedders.open_embedder(choice)).space
    chance, texts = np.random.default_rng(0), corpus(size)
    with node.client.in_process() as context, context.store.write() as transaction:
        stored.start_space(transaction.db, space)
        while hashes := [text_hash(text) for _, text in itertools.islice(texts, 5000)]:
            made = chance.standard_normal((len(hashes), len(space.probe) - vectors.SCALE_BYTES))
            stored.put(transaction.db, dict(zip(hashes, vectors.pack(made), strict=True)))
    node.client.settings.set("embed_backend", "builtin")
    node.client.settings.set("embed_model", str(folder))


def processor_s(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def report(name, node, pid, size):
    node.search("warm up")
    before = processor_s(pid)
    times = sorted(harness.elapsed_ms(lambda q=q: node.search(q)) for q in queries(size))
    processor_ms = (processor_s(pid) - before) * 1000 / len(times)
    print(
        f"{name:10} {size:9,} memories: median {statistics.median(times):6.1f} ms, "
        f"95% {times[len(times) * 95 // 100]:6.1f} ms, processor {processor_ms:5.1f} ms a search, "
        f"{node.usage()['rss_mib']:.0f} MiB",
        flush=True,
    )


def measure(scratch, size, folder):
    node = YggNode(scratch, 43001, 43002)
    node.bulk_load(size)
    with node:
        report("keywords", node, node.pid, size)
    if folder:
        add_random_vectors(node, size, folder)
        with node:
            assert not node.client.call("embed_missing")["error"]
            report("hybrid", node, node.pid, size)
            assert node.client.call("model_status")["state"] == "ready"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sizes", type=int, nargs="*", default=[10_000, 100_000])
    parser.add_argument("--model", help="a built-in model, for hybrid search as well")
    parser.add_argument("--reference", action="store_true", help="also yggdrasil-memory")
    arguments = parser.parse_args()
    folder = arguments.model and files.fetch(catalog.full_name(arguments.model))
    venv = arguments.reference and harness.reference_environment()
    harness.isolate()
    for size in arguments.sizes:
        with tempfile.TemporaryDirectory() as scratch:
            measure(Path(scratch, "ygg"), size, folder)
            if venv:
                with UpstreamNode(Path(scratch, "reference"), 43003, 43004, venv=venv) as node:
                    node.bulk_load(size)
                    report("reference", node, node.process.pid, size)


if __name__ == "__main__":
    main()
