"""A hand-over: where one conversation's work stands, for the agent that takes it up next.

It is a record of its own kind, and never a memory: nothing searches, edits or restores it.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import msgspec

from ygg.domain.memory import DEFAULTS, LATEST_TIME, fold
from ygg.domain.secrets import mask_secrets
from ygg.system.text import digest_of, one_line
from ygg_sync.change import Change
from ygg_sync.space_keys import LOCAL_PREFIX, key_in

PREFIX = "hnd_"
# A local project's hand-over has a `loc_` key, as all local records do. Its fields tell it apart.
PREFIXES = (PREFIX, "sph_", LOCAL_PREFIX)
KEPT_DAYS = 14
MOST_FILES, MOST_TODOS = 20, 8
_DAY_S = 86400
_TEXT_CHARACTERS = 600
_LINE_CHARACTERS = 200
# Fewer words in a row, or fewer letters in all, are alike by chance too often.
_QUOTED_WORDS, _SHORTEST_QUOTE = 6, 10
# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+")


class Work(msgspec.Struct, frozen=True, kw_only=True):
    """What a transcript says of its work."""

    task: str = ""
    """The first prompt."""
    latest: str = ""
    """The last prompt, if there was another."""
    answer: str = ""
    """What the agent said last."""
    todos: list[str] = []
    """The open items of the agent's own list."""
    files: list[str] = []
    """Those that were edited, the latest first."""
    more_files: int = 0
    failed_command: str = ""
    error: str = ""
    passed_later: bool = False

    def has_work(self) -> bool:
        """Whether the agent did more than look and answer."""
        return bool(self.files or self.more_files or self.todos or self.failed_command)


class Handover(Work, frozen=True, kw_only=True):
    conversation: str
    """A hash of the host's session id."""
    project: str = ""
    host: str = ""
    machine: str = ""
    branch: str = ""
    commit: str = ""
    is_uncommitted: bool = False
    """Some of the files that it edited differed from that commit."""
    at: float = 0.0
    stays_local: bool = False
    """The conversation spanned spaces, so no move of its project takes this along."""
    is_withdrawn: bool = False
    """It quoted a memory that was deleted. It has no text, and the conversation gets no other."""
    user_id: str = DEFAULTS["user_id"]
    namespace: str = DEFAULTS["namespace"]


def conversation_of(session: str) -> str:
    return digest_of(f"conversation {session}")[:32]


def first_key(handover: Handover, space: str) -> str:
    """Once it is deleted, its successor is next."""
    label = f"handover {space} {handover.conversation} {handover.user_id} {handover.namespace}"
    return key_in(space, PREFIX, digest_of(label)[:32])


def safe(work: Work) -> Work:
    """Masked, then shortened: half a secret would not be recognised."""

    def line(text: str, limit: int = _LINE_CHARACTERS) -> str:
        return one_line(mask_secrets(text), limit)

    return Work(
        task=line(work.task, _TEXT_CHARACTERS),
        latest=line(work.latest, _TEXT_CHARACTERS),
        answer=ends_of(one_line(mask_secrets(work.answer)), _TEXT_CHARACTERS),
        todos=[line(todo) for todo in work.todos[:MOST_TODOS]],
        files=[line(path) for path in work.files[:MOST_FILES]],
        more_files=work.more_files + len(work.files[MOST_FILES:]),
        failed_command=line(work.failed_command),
        error=line(work.error),
        passed_later=work.passed_later,
    )


def quotes(held: Iterable[Change], texts: Iterable[str]) -> bool:
    """Whether it holds one of the texts or, since it shortens what it keeps, a run of its words."""
    said = (each.set.get(name) for each in held for name in Work.__struct_fields__)
    parts = [str(part) for each in said for part in (each if isinstance(each, list) else [each])]
    return has_quote(" ".join(parts), texts)


def has_quote(quoting: str, texts: Iterable[str]) -> bool:
    own = _WORD.findall(quoting.casefold())
    runs = cache(lambda size: set(_runs(own, size)))
    for text in texts:
        words = _WORD.findall(text.casefold())
        size = min(len(words), _QUOTED_WORDS)
        if sum(map(len, words)) >= _SHORTEST_QUOTE and not runs(size).isdisjoint(
            _runs(words, size)
        ):
            return True
    return False


def _runs(words: list[str], size: int) -> Iterator[tuple[str, ...]]:
    return zip(*(words[start:] for start in range(size)), strict=False)


def ends_of(answer: str, limit: int) -> str:
    """An answer starts with what was done, and ends with what is left."""
    half = limit // 2
    return answer if len(answer) <= limit else f"{answer[:half]} … {answer[-half:]}"


def fields_to_write(new: Handover, old: Handover | None) -> dict[str, Any]:
    """Only those that differ, which keeps a long conversation's history small."""
    before = msgspec.structs.asdict(old or Handover(conversation=""))
    fields = msgspec.structs.asdict(new)
    return {name: value for name, value in fields.items() if value != before[name]}


def handover_of(changes: list[Change]) -> Handover | None:
    """None unless these are a hand-over's changes, the first among them."""
    folded = fold(changes)
    try:
        found = msgspec.convert(folded.fields, Handover) if folded else None
    except msgspec.ValidationError:
        return None
    return found if found and 0 <= found.at <= LATEST_TIME else None


def oldest_kept(now: float) -> float:
    """It moves once a day, because each erasure also rewrites a repository's history."""
    return (now // _DAY_S - KEPT_DAYS + 1) * _DAY_S
