"""Tool results as text: whole memories within a budget, with a mark on whatever was cut."""

import json
import re
from collections.abc import Sequence

from ygg.domain import hits as plain
from ygg.domain.jsontype import Json
from ygg.domain.shapes import HistoryEntry, Hit, Record, Saved, Shown
from ygg.system.text import CONTROLS, CUT_MARK, one_line, printable

# About 3,000 tokens of memory text for one search.
BUDGET_CHARACTERS = 12_000
# Claude Code refuses a result of over 25,000 tokens.
PAGE_CHARACTERS = 40_000
PREVIEW_CHARACTERS = 300
_ECHOED_CHARACTERS = 60
_ECHOED_IF_SET = "tags confidence pinned local files package branch relations".split()
_HISTORY_ENTRIES = 20
_RELATIONS_EACH_WAY = 20
NO_MATCHES = "(no matches; try other words)"
NO_MEMORIES = "(no memory matches)"


def as_json(data: object) -> str:
    text = json.dumps(data, ensure_ascii=False)
    return re.sub(CONTROLS, lambda found: f"\\u{ord(found[0]):04x}", text)


def cut(text: str, limit: int, rest: str = "ygg_get has them") -> str:
    if len(text) <= limit:
        return text
    return f"{text[:limit]}{CUT_MARK} [cut: {len(text) - limit} more characters; {rest}]"


def shortened(record: Record, limit: int) -> Json:
    if len(record["content"]) <= limit:
        return dict(record)
    text = cut(record["content"], limit)
    return {**record, "content": text, "memory": text, "truncated": True}


def of_save(saved: Saved) -> str:
    """Short, since the agent has just written the text: one line of JSON, then any hints."""
    record: Json = dict(saved)
    reply = {name: record[name] for name in ("id", "event", "project", "type", "source")}
    reply["content"] = one_line(saved["content"], _ECHOED_CHARACTERS)
    reply |= {name: record[name] for name in _ECHOED_IF_SET if record.get(name)}
    lines, similar = [as_json(reply)], saved.get("similar", [])
    lines += [saved["note"]] if "note" in saved else []
    for other in similar:
        what = "Seems to replace" if "replaced" in other else "Similar"
        lines.append(f"{what}: {other['id']}: {one_line(other['content'], PREVIEW_CHARACTERS)}")
    if similar:
        lines.append(
            "If the new memory replaces one of these, save it again with `supersedes`, "
            "or archive that one with ygg_update."
        )
    if missing := saved.get("missing_files"):
        lines.append(f"Not in this checkout: {one_line(', '.join(missing))}.")
    if near := saved.get("near_project"):
        lines.append(f"This started a new project. There is also {one_line(near)!r}.")
    return "\n".join(lines)


def of_hits(hits: Sequence[Hit], in_json: bool) -> str:
    limit = _fair_share([len(hit["content"]) for hit in hits])
    fitted = [shortened(hit, limit) for hit in hits]
    if in_json:
        return as_json(fitted)
    return "\n".join(f"{plain.describe(hit)}\n{_quoted(hit)}" for hit in fitted) or NO_MATCHES


def of_memory(shown: Shown, history: list[HistoryEntry], offset: int) -> str:
    """The text stands once, since it may be long."""
    text, end = shown["content"], offset + PAGE_CHARACTERS
    whole = {name: value for name, value in shown.items() if name != "memory"}
    whole["content"] = text[offset:end]
    if end < len(text):
        whole |= {"truncated": True, "next_offset": end, "total_characters": len(text)}
    ways = {"outgoing": shown["relations"]["outgoing"], "incoming": shown["relations"]["incoming"]}
    whole["relations"] = {
        way: [
            edge | {"other_content": cut(edge["other_content"], PREVIEW_CHARACTERS)}
            for edge in edges[-_RELATIONS_EACH_WAY:]
        ]
        for way, edges in ways.items()
    }
    if more := sum(max(len(edges) - _RELATIONS_EACH_WAY, 0) for edges in ways.values()):
        whole["earlier_relations"] = more
    if "versions" in shown:
        whole["versions"] = _changes(shown["versions"])
    whole["history"] = _changes(history[-_HISTORY_ENTRIES:])
    if len(history) > _HISTORY_ENTRIES:
        whole["earlier_changes"] = len(history) - _HISTORY_ENTRIES
    return as_json(whole)


def _changes(entries: list[HistoryEntry]) -> list[HistoryEntry]:
    texts = [entry["set"].get("content") for entry in entries]
    limit = _fair_share([len(text) for text in texts if isinstance(text, str)])
    return [
        {**entry, "set": entry["set"] | {"content": cut(text, limit, "see `ygg history`")}}
        if isinstance(text, str)
        else entry
        for entry, text in zip(entries, texts, strict=True)
    ]


def _fair_share(lengths: list[int]) -> int:
    """The longest that a text may be. Short ones stay whole, and long ones share what is left."""
    room = BUDGET_CHARACTERS
    for place, length in enumerate(sorted(lengths)):
        if length > (share := room // (len(lengths) - place)):
            return share
        room -= length
    return BUDGET_CHARACTERS


def _quoted(hit: Json) -> str:
    """Indented, so that no line of it passes for the start of another hit."""
    return "\n".join(f"  {line}" for line in printable(hit["content"]).strip().splitlines())
