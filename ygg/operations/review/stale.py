"""Memories that time or another memory has overtaken."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ygg.domain import markup
from ygg.domain.memory import FOLLOW_UP, STATUS, Memory
from ygg.operations.review.issues import ReviewIssue
from ygg.system.places.anchors import CHANGED, GONE
from ygg.system.text import one_line
from ygg_sync.change import is_local

STALE_DAYS = 30
_DAY_S = 86400
# Only as a label: "the v1 API is deprecated" is a fact, and may be fresh.
_WORDS = ("outdated", "obsolete", "superseded", "stale", "deprecated", "no longer")
_LABEL = rf"(?:{'|'.join(_WORDS)} (?:true|valid|applies))"
_CALLS_ITSELF_STALE = re.compile(
    rf"\A\W*{_LABEL}\s*(?:[:\])!—*]|- |by\b)|[\[(]{_LABEL}[\])]"
    rf"|\bthis (?:\w+ )?is (?:now )?{_LABEL}",
)
_LABEL_WITHIN_CHARACTERS = 2000


def find(memories: list[Memory], solved: dict[str, Memory], now: float) -> Iterator[ReviewIssue]:
    """Among the memories of one package and branch. `solved` gives the memory that solves a key."""
    statuses = [memory for memory in memories if memory.type == STATUS]
    latest = max(statuses, key=lambda memory: memory.recency, default=None)
    for memory in memories:
        days = int((now - memory.stated_at) / _DAY_S) if memory.type in (STATUS, FOLLOW_UP) else 0
        if memory.pinned or memory.conflict:
            continue
        if memory.type == FOLLOW_UP and (by := solved.get(memory.key)):
            yield ReviewIssue("stale_follow_up", "This follow-up was solved.", [memory, by], by.key)
        elif memory.type == FOLLOW_UP and days >= STALE_DAYS:
            yield ReviewIssue("stale_follow_up", f"It has been open for {days} days.", [memory])
        elif memory.type == STATUS and latest and latest is not memory:
            yield ReviewIssue(
                "stale_status", "There is a newer status.", [memory, latest], latest.key
            )
        elif days >= STALE_DAYS:
            yield ReviewIssue("stale_status", f"This status is {days} days old.", [memory])
        elif _calls_itself_stale(memory.content[:_LABEL_WITHIN_CHARACTERS].lower()):
            yield ReviewIssue("stale_or_conflict_marker", "It calls itself out of date.", [memory])
        elif markup.has_conflict(memory.content):
            yield ReviewIssue(
                "stale_or_conflict_marker", "It holds git's conflict markers.", [memory]
            )


def _calls_itself_stale(text: str) -> bool:
    """The pattern is slow, and few texts have any of its words."""
    return any(map(text.__contains__, _WORDS)) and bool(_CALLS_ITSELF_STALE.search(text))


def by_files(memories: list[Memory], states: dict[str, dict[str, str]]) -> Iterator[ReviewIssue]:
    for memory in memories:
        own = states.get(memory.key, {})
        # A checkout that is behind on one file is in no position to judge the others.
        if own and {CHANGED, GONE}.issuperset(own.values()):
            files = one_line(", ".join(f"{path} is {state}" for path, state in own.items()), 300)
            advice = "If it still holds, name its files again with `ygg edit ID --about PATH`."
            yield ReviewIssue("stale_files", f"Since it was saved, {files}. {advice}", [memory])


def keeping_current(issue: ReviewIssue) -> ReviewIssue:
    """Of follow-ups or statuses that differ, a merge keeps the text that was written last."""
    is_dated = any(memory.type in (STATUS, FOLLOW_UP) for memory in issue.memories)
    if issue.kind != "near_duplicate" or issue.safe or not is_dated:
        return issue
    # A merge into a local memory would take the text from the other machines.
    return replace(
        issue, keep=max(issue.memories, key=lambda m: (not is_local(m.key), m.recency)).key
    )
