"""The `--scale` mode of `tests.bench.chats`: a home with many chats, beside one with none."""

import itertools
import json
import random
import re
import resource
import statistics
import subprocess
import time
from collections import Counter, defaultdict
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from tests.bench.harness import cpu_ms
from tests.bench.nodes import YggNode, queries
from tests.bench.upstream_driver import SYLLABLES, corpus
from ygg.domain.chat import Chat, Heading, first_stem
from ygg.store.chats import index, keys, placing
from ygg.store.projections import vocabulary
from ygg_sync.space_keys import SHARED

_WORD = re.compile(r"([A-Za-z]{4,})")
_MEMORIES, _PROJECTS, _SAMPLES = 2000, 20, 50
_QUIET_S = 3
# Words that so few of the real chats have stand for the names of a project's own.
_RARE = 3
_ENDINGS = ["", *map("".join, itertools.product(SYLLABLES[:20], repeat=2))]


def recombined(real, count):
    """Each starts as one real chat and ends as another, with new endings on their rare words.

    The endings follow Zipf's law, so the vocabulary grows more slowly than the text.
    """
    chance = random.Random(0)
    held = Counter(
        word for turns in real for word in {*_WORD.findall(Chat(Heading(), turns).text.lower())}
    )
    rare = {word for word, holders in held.items() if holders <= _RARE}
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(_ENDINGS) + 1)))
    cut = [[(turn, _WORD.split(turn.text)) for turn in turns] for turns in real]
    slotted = [
        [
            (turn, parts, [at for at, part in enumerate(parts) if part.lower() in rare])
            for turn, parts in turns
        ]
        for turns in cut
    ]
    for number in range(count):
        first, second = chance.sample(slotted, 2)
        endings = defaultdict(lambda: chance.choices(_ENDINGS, cum_weights=weights)[0])
        turns = []
        for turn, parts, slots in first[: len(first) // 2 + 1] + second[len(second) // 2 :]:
            varied = list(parts)
            for at in slots:
                varied[at] += endings[varied[at].lower()]
            turns.append(replace(turn, text="".join(varied)))
        at = 1_760_000_000 + 1000 * number
        about = Heading(
            project=f"project{number % _PROJECTS}",
            home=SHARED,
            host="claude",
            session=f"s{number}",
            machine="laptop",
            title=" ".join(turns[0].text.split())[:200],
            started_at=at,
            ended_at=at + 600,
        )
        yield Chat(about, turns)


def fill(node, real, count):
    if not node.db.exists():
        node.bulk_load(_MEMORIES)
    with node.client.in_process() as context:
        if count and not context.store.chats():
            store, made = context.store.chats_to_write(), recombined(real, count)
            while batch := list(itertools.islice(made, placing.CHATS_PER_WRITE)):
                with store.write() as transaction:
                    transaction.add([change for chat in batch for change in _changes(chat)])
            placing.settle(context, store)
        if count:
            with context.store.chats().read() as db:
                terms = db.execute("SELECT count(*) FROM search_terms").fetchone()[0]
                [length] = vocabulary.counts(db, [vocabulary.TOTAL_LENGTH]).values()
                size = context.store.chats_path.stat().st_size / 1e6
                held = index.count(db)
            print(f"{held} chats, {size:.0f} MB, {terms} terms, {length // held} in a chat")


def _changes(chat):
    stem = first_stem("claude", chat.heading.session, chat.heading.session)
    author = "laptop", chat.heading.ended_at * 1000
    return keys.changes_for(chat, stem, SHARED, keys.Line(), {}, author)


def cost_ms(node, work, *arguments):
    """The processor time of this process, of the daemon, and of any child that `work` ends."""

    def spent():
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        daemon = cpu_ms(node.pid) if node.pid else 0
        return 1000 * (time.process_time() + sum(children[:2])) + daemon

    before = spent()
    work(node, *arguments)
    return spent() - before


def _hook(node, event, payload):
    payload = {"session_id": f"bench{time.time_ns()}", "cwd": str(node.home), **payload}
    given = {"input": json.dumps(payload), "env": node.env, "text": True}
    done = subprocess.run([*node.command, "hook", event], capture_output=True, check=True, **given)
    assert not done.stderr, done.stderr


def _prompt(node, prompt):
    _hook(node, "prompt", {"prompt": prompt})


def _failure(node, turn):
    ran = {"tool_name": "Bash", "tool_input": {"command": turn.text}}
    _hook(node, "tool", ran | {"error": f"Exit code 1\n{turn.error}"})


def _search_chats(node, query):
    node.client.search_chats(query)


def _recall(node, query):
    node.client.read_tool(tool="ygg_recall", given={"query": query}, project="project0")


def _delete(node, text):
    node.client.delete(node.client.remember(text, project="project0")["id"])
    time.sleep(1)
    while node.client.post("/status")["erasure_pending"]:
        time.sleep(0.5)


def measure(folder, venv, real, issues, prompts, count):
    """The two homes take turns, so that a change in the machine's load meets both."""
    chance = random.Random(0)
    failures = chance.sample([turn for turns in real for turn in turns if turn.error], _SAMPLES)
    titles = [issue.partition("\n")[0] for issue in issues]
    prompts = chance.choices(prompts or titles, k=_SAMPLES)
    saves = list(corpus(_SAMPLES, seed=time.time_ns()))
    trials = {
        "Search of chats, a whole issue": (_search_chats, issues),
        "Search of chats, its title": (_search_chats, titles),
        "`ygg_recall`, a title": (_recall, titles),
        "Prompt hook, a short prompt": (_prompt, prompts),
        "Prompt hook, a whole issue": (_prompt, issues),
        "Tool hook, a failure": (_failure, failures),
        "Save": (lambda node, pair: node.client.remember(pair[1], project=pair[0]), saves),
        "Search of memories": (YggNode.search, queries(_SAMPLES)),
        "Save, delete and wipe": (_delete, prompts[:10]),
    }
    with ExitStack() as stack:
        nodes = []
        for port, (name, size) in enumerate({"none": 0, "many": count}.items(), 10000):
            fill(node := YggNode(Path(folder, name), 2 * port, 2 * port + 1, venv), real, size)
            nodes.append(stack.enter_context(node))
        print(f"| Processor time in ms: median (highest) | No chats | {count:,} |\n|---|--:|--:|")
        _print_memory("Idle daemon after its start, MiB", nodes)
        for name, (work, given) in trials.items():
            for node in nodes:
                work(node, given[0])
            costs = zip(
                *([cost_ms(n, work, each) for n in nodes] for each in given[1:]), strict=True
            )
            cells = (f"{statistics.median(each):.1f} ({max(each):.0f})" for each in costs)
            print(f"| {name} |", " | ".join(cells), "|", flush=True)
        _print_memory("Idle daemon after all this, MiB", nodes)


def _print_memory(name, nodes):
    time.sleep(_QUIET_S)
    print(f"| {name} |", " | ".join(f"{node.usage()['rss_mib']:.1f}" for node in nodes), "|")
