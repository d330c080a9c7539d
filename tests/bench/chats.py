"""Reading a folder of transcripts, and trying cures on conversations that they did not come from.

    python -m tests.bench.chats FOLDER [--splits N] [--verbose]

Each split learns from a random half and tries every failure of the other half.
"""

import argparse
import random
import time
from collections import Counter, defaultdict
from pathlib import Path

import msgspec

from ygg.domain import cures
from ygg.domain.chat import COMMAND, FAILED, PASSED
from ygg.importers.report import Report
from ygg.importers.transcripts import files, turns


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
    return [each.turns for each in readings]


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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--verbose", action="store_true")
    options = parser.parse_args()
    chats, counts, examples = read_all(options.folder), Counter(), Counter()
    for seed in range(options.splits):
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
        print(f"{counts[part] / max(counts[whole], 1):6.1%} of {counts[whole]:5}  {said}")
    for example, count in examples.most_common(30 if options.verbose else 0):
        print(count, *example, sep=" | ")


if __name__ == "__main__":
    main()
