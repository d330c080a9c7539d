"""Importing 100,000 records while recall answers, and distilling a 200 MB transcript.

    python -m tests.bench.imports [--records N] [--megabytes N] [--formats jsonl,mem0]

The model is a stand-in that answers at once, so the transcript's time is ygg's own.
"""

import argparse
import json
import os
import sqlite3
import statistics
import subprocess
import tempfile
import time
import uuid
from contextlib import closing
from pathlib import Path

from tests.bench.harness import elapsed_ms
from tests.bench.upstream_driver import corpus
from tests.support.machine import YGG, Machine
from tests.support.model_server import ModelServer
from tests.support.transcripts import claude_row, memories

_BETWEEN_PROBES_S = 0.25


def write_jsonl(path, pairs):
    with path.open("w") as file:
        for project, text in pairs:
            file.write(json.dumps({"content": text, "project": project}) + "\n")


def write_mem0(path, pairs):
    """One line of JSON."""
    with path.open("w") as file:
        file.write('{"results": [')
        for number, (_, text) in enumerate(pairs):
            row = {"id": str(uuid.UUID(int=number)), "memory": text, "created_at": "2026-01-01"}
            file.write("," * bool(number) + json.dumps(row))
        file.write("]}")


def write_mcp_memory(path, pairs):
    with path.open("w") as file:
        for number, (project, text) in enumerate(pairs):
            entity = {"name": f"thing {number}", "entityType": project, "observations": [text]}
            file.write(json.dumps({"type": "entity", **entity}) + "\n")


def write_yggdrasil(path, pairs):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(
            "CREATE TABLE memories (id, project, content, created_at, metadata_json)"
        )
        connection.executemany(
            """INSERT INTO memories VALUES (?, ?, ?, 1700000000, '{"tags": ["old"]}')""",
            ((f"ygg_{uuid.uuid4().hex}", *pair) for pair in pairs),
        )


WRITERS = {
    "jsonl": write_jsonl,
    "yggdrasil": write_yggdrasil,
    "mem0": write_mem0,
    "mcp-memory": write_mcp_memory,
}


def write_transcript(path, megabytes):
    """As in a real one, nine tenths are bookkeeping, and most of the rest is tools' output."""
    with path.open("w") as file:
        for _, text in corpus(10**7, 0):
            result = {"type": "tool_result", "tool_use_id": "t", "content": text * 10}
            rows = [claude_row(text), claude_row([result]), claude_row(text, "assistant")]
            rows += [{"type": "attachment", "sessionId": "s-1", "text": text * 40}] * 3
            file.writelines(json.dumps(row) + "\n" for row in rows)
            if file.tell() >= megabytes * 10**6:
                return


def measure(machine, *arguments, meanwhile=lambda: None):
    start = time.perf_counter()
    with tempfile.TemporaryFile() as out:
        process = subprocess.Popen([*YGG, *arguments, "--json"], env=machine.env, stdout=out)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            meanwhile()
            time.sleep(_BETWEEN_PROBES_S)
        process.returncode, usage = os.waitstatus_to_exitcode(ended[1]), ended[2]
        assert process.returncode == 0
        out.seek(0)
        report = json.load(out)
    wall_s, cpu_s = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    return report, f"{wall_s:.1f} s, {cpu_s:.1f} s of CPU, peak {usage.ru_maxrss / 1000:.0f} MB"


def bench_import(folder, kind, records):
    WRITERS[kind](source := folder / f"{kind}.source", corpus(records, 0))
    machine = Machine(folder / kind).start()
    reads, writes = [], []

    def probe():
        reads.append(elapsed_ms(lambda: machine.client.call("recall", query="kiln cache")))
        if len(reads) % 4 == 1:
            writes.append(elapsed_ms(lambda: machine.save(f"kiln note {len(writes)}")))

    try:
        report, cost = measure(machine, "import", source, meanwhile=probe)
        print(f"{kind}: added {report['added']} in {cost}")
        for name, times in (("recall", reads), ("remember", writes)):
            median, slowest = statistics.median(times), max(times)
            print(f"  {name} meanwhile: median {median:.0f} ms, slowest {slowest:.0f} ms")
        report, cost = measure(machine, "import", source)
        print(f"  again: added {report['added']} in {cost}", flush=True)
    finally:
        machine.close()


def bench_transcript(folder, megabytes):
    write_transcript(source := folder / "session.jsonl", megabytes)
    with ModelServer(answer=memories("The same lesson each time")) as server:
        machine = Machine(folder / "transcript", env={"YGG_DISTILL_URL": server.url})
        report, cost = measure(machine, "distill", source)
    print(f"transcript of {megabytes} MB: {report['distilled']} chunks in {cost}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--megabytes", type=int, default=200)
    parser.add_argument("--formats", default=",".join(WRITERS))
    chosen = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        ports = {"YGG_PORT": "0", "YGG_SYNC_PORT": "0", "YGG_SYNC_HOST": "127.0.0.1"}
        os.environ.update(HOME=scratch, YGG_AUTOSTART="off", **ports)
        for kind in filter(None, chosen.formats.split(",")):
            bench_import(Path(scratch), kind, chosen.records)
        if chosen.megabytes:
            bench_transcript(Path(scratch), chosen.megabytes)


if __name__ == "__main__":
    main()
