"""Chats: ranking beside a peer, what agents are offered, and the cost of having many.

    python -m tests.bench.chats FOLDER [--queries FILE [--prompts FOLDER] [--scale FOLDER]]

FOLDER holds Claude Code transcripts. A line of `--queries` is `{"query", "relevant"}`, with the
starts of session ids. `--prompts` holds the sets of `tests.bench.retrieval`, as unrelated prompts.
Cures are learned from a random half of the transcripts, and tried on every failure of the others.
"""

import argparse
import json
import math
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import msgspec

from tests.bench import harness, many_chats
from tests.bench.nodes import YggNode
from ygg import Client
from ygg.agents.hooks.in_process import respond_here
from ygg.domain import cures
from ygg.domain.chat import COMMAND, FAILED, PASSED
from ygg.importers.report import Report
from ygg.importers.transcripts import files, turns
from ygg.system.thin_client import Invocation

PEER = "recall-agents==0.5.1"
_ID = re.compile(r"cht_[0-9a-f]+")


def read_all(folder):
    started, report = time.process_time(), Report()
    found = sorted(files.under([folder], report), key=lambda each: each.session)
    readings = [turns.read(each, report) for each in found]
    first = time.process_time()
    for transcript, reading in zip(found, readings, strict=True):
        turns.read(transcript, Report(), reading.bookmark)
    again = time.process_time() - first
    size = sum(len(msgspec.json.encode(each.turns)) for each in readings) / len(found)
    megabytes = sum(each.version[0] for each in found) / 2**20
    print(f"{len(found)} transcripts, {megabytes:.0f} MB, {len(report.skipped)} problems")
    print(
        f"CPU: {first - started:.2f} s, and {again:.2f} s from bookmarks; {size:.0f} bytes a chat"
    )
    return {each.session: (each, read.turns) for each, read in zip(found, readings, strict=True)}


def verdict(cure, chat, at):
    """By what first passed later in that conversation: the cure, or the command as it was."""
    change, failed = cures.change_of(cure), cures.words_of(chat[at].text)
    for turn in chat[at + 1 :]:
        if turn.kind == COMMAND and turn.outcome == PASSED:
            words = cures.words_of(turn.text)
            tried = cures.change_of(cures.Cure("", "", turn.text, is_setup=True)).added
            if change.added <= tried and not change.removed & tried and "--version" not in words:
                return "right"
            if words == failed:
                return "needless"
    return "unconfirmed"


def try_cures(known, unknown, counts, examples):
    index = defaultdict(list)
    for cure in (cure for chat in known for cure in cures.cures_in(chat)):
        index[cure.signature].append(cure)
    for chat in unknown:
        for at, turn in enumerate(chat):
            if turn.outcome != FAILED:
                continue
            own = cures.cure_of(chat, at)
            cure = cures.choose(turn.text, index[cures.signature_of_error(turn.text, turn.error)])
            counts.update(failures=1, curable=bool(own), found=bool(own and cure), shown=bool(cure))
            if cure and own:
                counts["agrees"] += cures.change_of(cure) == cures.change_of(own)
            if cure:
                counts[result := verdict(cure, chat, at)] += 1
                change = cures.change_of(cure)
                examples[cure.signature, *map(" ".join, map(sorted, change)), result] += 1


def cures_alone(chats, splits, verbose):
    counts, examples = Counter(), Counter()
    for seed in range(splits):
        random.Random(seed).shuffle(chats)
        try_cures(chats[::2], chats[1::2], counts, examples)
    for said, part, whole in (
        ("failures for which a cure is shown", "shown", "failures"),
        ("  the same cure later passed there", "right", "shown"),
        ("  should be silent: the command passed unchanged first", "needless", "shown"),
        ("  neither passed later", "unconfirmed", "shown"),
        ("failures cured in their own conversation that get one", "found", "curable"),
        ("  and it is that very cure", "agrees", "found"),
    ):
        _print_share(said, counts[part], counts[whole])
    for example, count in examples.most_common(30 if verbose else 0):
        print(count, *example, sep=" | ")


def _print_share(said, part, whole):
    print(f"{part / max(whole, 1):6.1%} of {whole:5}  {said}")


def _place(home, transcripts):
    (folder := home / ".claude" / "projects" / "any").mkdir(parents=True)
    for each in transcripts:
        shutil.copy(each.file, folder / f"{each.session}.jsonl")


@contextmanager
def _having_read(transcripts):
    """A scratch home's client, with no daemon."""
    with tempfile.TemporaryDirectory() as folder:
        _place(Path(folder), transcripts)
        with patch.dict(os.environ, {"HOME": folder, "YGG_AUTOSTART": "off"}, clear=True):
            (client := Client()).chats_on()
            yield client


def _hook(client, event, session, **payload):
    given = json.dumps({"session_id": session, **payload}).encode()
    invocation = Invocation(math.inf, str(client.home.path.parent), [event], {**os.environ}, given)
    reply = respond_here(invocation, sys.exit, ask_daemon=False)
    return json.loads(reply)["hookSpecificOutput"]["additionalContext"] if reply else ""


def cures_by_hook(known):
    """Each failure of a conversation that was not read goes to the hook, with its real output."""
    sessions, counts = sorted(known), Counter()
    random.Random(0).shuffle(sessions)
    for read, unread in ((sessions[::2], sessions[1::2]), (sessions[1::2], sessions[::2])):
        with _having_read([known[session][0] for session in read]) as client:
            for session in unread:
                counts += _replay(client, known[session][0])
    for said, part, whole in (
        ("failures after which the tool hook shows a cure", "shown", "failures"),
        ("  the same cure later passed there", "right", "shown"),
        ("  should be silent: the command passed unchanged first", "needless", "shown"),
        ("conversations with a cure of their own that are shown one", "helped", "curable"),
    ):
        _print_share(said, counts[part], counts[whole])


def _replay(client, transcript):
    drafts, counts = list(turns.Drafter(transcript, ()).drafts(Report())), Counter()
    chat = list(map(turns.finished, drafts))
    for at, draft in enumerate(drafts):
        if chat[at].outcome == FAILED:
            ran = {"tool_name": "Bash", "tool_input": {"command": draft.text}}
            ran["error" if draft.outcome == FAILED else "tool_response"] = draft.error
            told = _hook(client, "tool", transcript.session, **ran)
            counts["failures"] += 1
            if said := re.search(r"`(.*)` failed with .*?(Then|after) `(.*)`", told):
                cure = cures.Cure("", said[1], said[3], is_setup=said[2] == "after")
                counts.update(["shown", verdict(cure, chat, at)])
    is_curable = bool(cures.cures_in(chat))
    return counts + Counter(curable=is_curable, helped=is_curable and bool(counts["shown"]))


def _is_related(session, query):
    return session.startswith(tuple(query["relevant"]))


def _title(query):
    return query | {"query": query["query"].partition("\n")[0]}


def ranking(known, queries, own, peer):
    """Each program is run as a person runs it. Times are of the processor, with any daemon's."""
    with tempfile.TemporaryDirectory() as folder:
        node = YggNode(Path(folder), 20000, 20001, venv=own)
        _place(node.home, [transcript for transcript, _ in known.values()])

        def run(*command):
            given = {"env": node.env, "cwd": folder, "text": True, "stderr": subprocess.DEVNULL}
            return subprocess.check_output(command, **given)

        def reading_by(*command):
            started = time.perf_counter()
            cost_s = many_chats.cost_ms(node, lambda _: run(*command)) / 1000
            return f"{cost_s:.1f} ({time.perf_counter() - started:.1f} by the clock)"

        def of_peer(query):
            found = run(peer / "bin" / "recall", "search", "--json", "--limit", "5", "--", query)
            return [each["chat_id"].partition(":")[2] for each in json.loads(found or "[]")]

        def of_own(query):
            found = run(*node.command, "chats", "search", "--json", "--", query)
            return [each["session_id"] for each in json.loads(found)]

        print(
            "| | Reading, s | Query | First | Top five | A search, ms |\n|---|--:|---|--:|--:|--:|"
        )
        reading = reading_by(peer / "bin" / "recall", "index")
        _print_ranks(PEER, reading, node, of_peer, queries)
        script = "import ygg; ygg.Client().chats_on()"
        node.env["YGG_AUTOSTART"] = "off"
        reading = reading_by(own / "bin" / "python", "-c", script)
        with node:
            _print_ranks("ygg", reading, node, of_own, queries)


def _print_ranks(name, reading, node, search, queries):
    for kind, asked in (("Whole issue", queries), ("Its title", list(map(_title, queries)))):
        found = []

        def ask(_node, query, found=found):
            found.append([_is_related(session, query) for session in search(query["query"])])

        cost = statistics.median(many_chats.cost_ms(node, ask, query) for query in asked)
        first, five = (statistics.mean(any(each[:n]) for each in found) for n in (1, 5))
        print(f"| {name} | {reading} | {kind} | {first:.2f} | {five:.2f} | {cost:.0f} |")


def offers(known, queries, unrelated):
    """How often `ygg_recall` lists a chat, and the prompt hook points to one."""
    related = {session for session in known for query in queries if _is_related(session, query)}
    for name, sessions, asked in (
        (
            "All chats",
            list(known),
            {"issues": queries, "titles": list(map(_title, queries))} | unrelated,
        ),
        ("Without the related ones", known.keys() - related, {"issues": queries}),
        ("Only three", sorted(known)[:3], unrelated),
    ):
        print(name)
        with _having_read([known[session][0] for session in sessions]) as client:
            session_of = {each["id"][:12]: each["session_id"] for each in client.chats(limit=0)}
            for kind, some in asked.items():
                counts = Counter()
                for query in some:
                    text, session = query["query"], f"bench{time.time_ns()}"
                    for way, told in {
                        "recall": client.read_tool(tool="ygg_recall", given={"query": text}),
                        "hook": _hook(client, "prompt", session, prompt=text),
                    }.items():
                        shown = [session_of[id] for id in _ID.findall(told)]
                        counts[f"{way} speaks"] += bool(shown)
                        counts[f"{way} is right"] += any(_is_related(s, query) for s in shown)
                shares = (f"{said} {count / len(some):.1%}" for said, count in counts.items())
                print(f"  {len(some)} {kind}:", ", ".join(shares))


def _lines(*paths):
    return [json.loads(line) for path in paths for line in path.read_bytes().splitlines()]


def _unrelated(folder):
    """By kind. None of them has a related chat."""
    kinds = {"chores and other tasks": "negatives", "technical prompts": "queries"}
    return {
        kind: [
            each | {"relevant": []}
            for each in _lines(*sorted(folder.glob(f"*/{name}.jsonl")))
            if each.get("class") != "foreign"  # Those are the queries of another set.
        ]
        for kind, name in (kinds.items() if folder else ())
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--queries", type=Path)
    parser.add_argument("--prompts", type=Path)
    parser.add_argument("--only", choices=["cures", "ranking", "offers"])
    parser.add_argument("--scale", type=Path, help="only time many chats, which are kept here")
    parser.add_argument("--chats", type=int, default=20_000, help="how many, with --scale")
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--verbose", action="store_true")
    options = parser.parse_args()
    if not options.queries and (options.scale or options.only in ("ranking", "offers")):
        parser.error("that needs --queries")
    parts = {options.only} if options.only else {"cures", "ranking", "offers"}
    parts = {"scale"} if options.scale else parts if options.queries else {"cures"}
    own = harness.installed_environment() if parts & {"ranking", "scale"} else None
    peer = harness.reference_environment(PEER, "recall", "recall") if "ranking" in parts else None
    harness.isolate()
    known, unrelated = read_all(options.folder), _unrelated(options.prompts)
    chats = [said for _, said in known.values()]
    queries = _lines(options.queries) if options.queries else []
    if "cures" in parts:
        cures_alone(list(chats), options.splits, options.verbose)
        cures_by_hook(known)
    if "ranking" in parts:
        ranking(known, queries, own, peer)
    if "offers" in parts:
        offers(known, queries, unrelated)
    if "scale" in parts:
        prompts = [each["query"] for some in unrelated.values() for each in some]
        issues = [each["query"] for each in queries]
        many_chats.measure(options.scale, own, chats, issues, prompts, options.chats)


if __name__ == "__main__":
    main()
