"""Tool results as text: whole memories within a budget, with a mark on whatever was cut."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ygg.domain import framing
from ygg.domain import hits as plain
from ygg.domain.jsontype import Json
from ygg.domain.shapes import HistoryEntry, Hit, Record, Saved, Shown
from ygg.system.text import CONTROLS, CUT_MARK, one_line, printable

# About 3,000 tokens of memory text for one search.
BUDGET_CHARACTERS = 12_000
# Claude Code refuses a result of over 25,000 tokens.
PAGE_CHARACTERS = 40_000
PREVIEW_CHARACTERS = 300
_ECHOED_CHARACTERS, _NEAREST_CHARACTERS = 60, 140
_ECHOED_IF_SET = "tags confidence pinned local files package branch subject waits relations".split()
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


def _shortened(record: Mapping[str, Any], limit: int) -> Json:
    if len(record["content"]) <= limit:
        return dict(record)
    text = cut(record["content"], limit)
    return {**record, "content": text, "memory": text, "truncated": True}


def _echo(record: Record, *names: str) -> list[str]:
    """Short, since the agent has just written it: one line of JSON, then any note."""
    fields: Json = dict(record)
    reply = {name: fields[name] for name in ("id", *names, "project", "type")}
    reply["content"] = one_line(record["content"], _ECHOED_CHARACTERS)
    reply |= {name: fields[name] for name in _ECHOED_IF_SET if fields.get(name)}
    return [as_json(reply), *([record["note"]] if "note" in record else [])]


def of_update(edited: Record) -> list[str]:
    return _echo(edited, "change", "archived", "conflict")


def of_save(saved: Saved) -> str:
    lines, similar = _echo(saved, "event", "source"), saved.get("similar", [])
    if older := saved.get("replaces"):
        lines.append(f"Replaces {', '.join(older)}, of the same subject.")
    if error := saved.get("error"):
        lines.append(
            f"Attached the failure that came just before, so that this is shown when it recurs: "
            f"{framing.inert(error)} (if that is the wrong one, set `when` with ygg_update)"
        )
    for other in similar:
        what = "Seems to replace" if "replaced" in other else "Similar"
        text = one_line(other["content"], _NEAREST_CHARACTERS)
        lines.append(f"{what}: {other['id']} ({framing.day(other['stated_at'])}): {text}")
    if similar:
        lines.append(
            f"If it replaces one, call ygg_update with id {framing.short_id(saved['id'])} and "
            "that one's as `supersedes`; if both hold, do nothing."
        )
    if missing := saved.get("missing_files"):
        lines.append(f"Not in this checkout: {one_line(', '.join(missing))}.")
    if near := saved.get("near_project"):
        lines.append(f"This started a new project. There is also {one_line(near)!r}.")
    return "\n".join(lines)


def of_hits(hits: Sequence[Hit], in_json: bool) -> str:
    shown = plain.with_newer(hits)
    limit = _fair_share([len(hit["content"]) for hit in shown])
    if in_json:
        return as_json([_shortened(_with_preview(hit), limit) for hit in hits])
    lines = [
        f"{plain.describe(h, with_score=False)}\n{_quoted(_shortened(h, limit))}" for h in shown
    ]
    lines += [framing.EARLIER_MEANS] if any("earlier_than" in hit for hit in hits) else []
    return "\n".join(lines) or NO_MATCHES


def _with_preview(record: Mapping[str, Any]) -> Json:
    """Of the newer memory, only enough to judge by."""
    if not (newer := record.get("newer")):
        return dict(record)
    text = cut(newer["content"], PREVIEW_CHARACTERS)
    return {
        **record,
        "newer": {"id": newer["id"], "stated_at": newer["stated_at"], "content": text},
    }


def of_memory(shown: Shown, history: list[HistoryEntry], offset: int) -> str:
    """The text stands once, since it may be long."""
    text, end = shown["content"], offset + PAGE_CHARACTERS
    whole = {name: value for name, value in _with_preview(shown).items() if name != "memory"}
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
