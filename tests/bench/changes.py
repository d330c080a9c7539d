"""After a change of mind, can the agent tell which memory holds?

    python -m tests.bench.changes [SET.json ...] [--later MEMORIES.jsonl] [--verbose]

A set has `replaced` as `[type, earlier, later, prompt]`, and `compatible` as `[type, one, other]`.
Every first text is saved, then 200 unrelated lessons, then every second text with no `supersedes`.
Each prompt starts a conversation. It misleads if the earlier text is shown with no mark and without
the later one. A compatible memory is hidden if a search for its own words does not give it.
"""

import argparse
import json
import tempfile
from collections import Counter
from pathlib import Path

from tests.bench.holding import later_texts
from tests.support.stores import Local
from ygg.domain.framing import EARLIER, short_id


def measure(cases, later, local, say=lambda *_: None):
    def tool(name, **given):
        operation = local.write_tool if name == "ygg_remember" else local.read_tool
        return operation(tool=name, given=given, project="shop")

    def save(type, text):
        reply = tool("ygg_remember", content=text, type=type)
        return json.loads(reply.splitlines()[0])["id"], reply

    pairs = cases["replaced"] + cases["compatible"]
    firsts = [save(type, text)[0] for type, text, *_ in pairs]
    for text in later:
        local.save(text, type="lesson", allow_secret=True, hint_similar=False)
    seconds = [save(type, text) for type, _, text, *_ in pairs]
    counts = Counter()
    for (_, *texts), old, (new, reply) in zip(pairs, firsts, seconds, strict=True):
        found = {
            key: tool("ygg_recall", query=text)
            for key, text in zip((old, new), texts, strict=False)
        }
        is_marked = {key: "earlier_than" in local.show(id=key) for key in found}
        if not texts[2:]:
            outcome = {
                "compatible hidden": sum(key not in found[key] for key in found),
                "compatible marked": sum(is_marked.values()),
            }
        else:
            told = local.answer_hook(project="shop", with_brief=True, prompt=texts[2])["text"]
            line = next((each for each in told.splitlines() if f"{short_id(old)}]" in each), "")
            is_alone = f"{short_id(new)}]" not in told and f" {EARLIER} " not in line
            outcome = {
                "not named by the save": old not in reply,
                "misleading": bool(line) and is_alone,
                "not marked": not is_marked[old],
                "later one marked": is_marked[new],
            }
        counts.update(outcome)
        if wrong := [name for name in outcome if outcome[name] and name != "not marked"]:
            say(" ", wrong, texts)
    return counts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    own = Path(__file__).with_name("changes.json")
    parser.add_argument("sets", nargs="*", type=Path, default=[own])
    parser.add_argument("--later", type=Path, help="JSON lines with `content`. Default: made up")
    parser.add_argument("--verbose", action="store_true", help="Print each case that went wrong")
    arguments = parser.parse_args()
    for path in arguments.sets:
        cases = json.loads(path.read_text("utf-8"))
        with tempfile.TemporaryDirectory() as scratch:
            local, say = Local(Path(scratch)), print if arguments.verbose else lambda *_: None
            counts = measure(cases, later_texts(arguments.later), local, say)
            local.engine.close()
        sizes = f"{len(cases['replaced'])} replaced, {len(cases['compatible'])} compatible pairs"
        print(f"{path.name} ({sizes}):", ", ".join(f"{k} {n}" for k, n in counts.items()))
