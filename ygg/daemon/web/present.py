"""What the operations return, in the shapes that the page draws."""

from collections.abc import Iterator, Sequence
from typing import Any

from ygg.daemon.web import stored_text
from ygg.domain.diffs import REMOVED, Piece, diff
from ygg.domain.jsontype import Json
from ygg.search import highlight
from ygg_sync.merge import TEXT_FIELD
from ygg_sync.space_keys import space_of

_IN_A_ROW = (
    "id project space type tags created_at pinned archived conflict waits outdated_by".split()
)
_EDITED = "content change when subject files file_marks".split()
_OF_A_MEMORY = (*_IN_A_ROW, *_EDITED, "local", "source", "author", "access_count")
_WHERE_IT_APPLIES = ("subject", "when", "files", "file_marks", "package", "branch")
# Finding the matched words analyses the text again, at every keystroke.
_SEARCHED_CHARS = 4000


def as_text(value: Any) -> Any:
    """With the hidden characters of every string in it spelled out. Not for what is sent back."""
    if isinstance(value, dict):
        return {as_text(key): as_text(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(as_text, value))
    return stored_text.visible(value) if isinstance(value, str) else value


def rows(records: Sequence[Json]) -> list[Json]:
    return [{name: record[name] for name in _IN_A_ROW} | _glimpse(record) for record in records]


def _glimpse(record: Json) -> Json:
    """A search's hit shows its first match, and names the words to mark as the text has them."""
    text, terms = record["content"], record.get("explain", {}).get("terms")
    spans = highlight.spans(text[:_SEARCHED_CHARS], terms) if terms else []
    return {
        "preview": stored_text.preview(text, spans[0][0] if spans else 0),
        "matched": sorted({text[start:end].strip(".") for start, end in spans}),
    }


def memory(shown: Json, history: Sequence[Json], newer: Json | None = None) -> Json:
    return {
        "memory": editable(shown),
        "body": stored_text.pieces(shown["content"]),
        "applies": as_text({name: shown[name] for name in _WHERE_IT_APPLIES}),
        "versions": _versions(shown, shown["versions"]) if "versions" in shown else None,
        "rivals": newer and _compared([shown, newer]),
        "relations": list(_relations(shown["relations"])),
        "history": list(_history(history))[::-1],
    }


def review(queue: Json, steps: Sequence[Json]) -> Json:
    return queue | {
        "issues": list(map(_issue, _askable(queue["issues"]))),
        "steps": list(map(_previewed, steps)),
    }


def restorable(listing: Json) -> Json:
    return listing | {"memories": list(map(_previewed, reversed(listing["memories"])))}


def activity(found: Json) -> Json:
    def drawn(event: Json) -> Json:
        if "chat" in event:
            return event | {"chat": as_text(event["chat"])}
        return event | {"memory": rows([event["memory"]])[0]}

    return found | {"events": list(map(drawn, found["events"]))}


def chat(shown: Json, saved: Sequence[Json]) -> Json:
    """A turn's `text` stays as it is, for making a memory of it."""
    turns = [
        turn | {"body": stored_text.pieces(turn["text"]), "error": as_text(turn["error"])}
        for turn in shown["turns"]
    ]
    return {**as_text(shown | {"turns": None}), "turns": turns, "saved": rows(saved)}


def _previewed(described: Json) -> Json:
    rest = {name: value for name, value in described.items() if name != "content"}
    return rest | {"preview": stored_text.preview(described["content"])}


def _askable(issues: Sequence[Json]) -> list[Json]:
    """A text's copies are settled first. Else its other issues would return with the next copy."""
    copied = {id for issue in issues if issue["safe"] for id in issue["ids"]}
    return [issue for issue in issues if issue["safe"] or copied.isdisjoint(issue["ids"])]


def _issue(issue: Json) -> Json:
    records = issue["records"]
    shown = issue | {"records": _compared(records)}
    if "versions" in issue:
        shown["versions"] = _versions(records[0], issue["versions"])
    if "proposal" in issue:
        shown["proposal"] = stored_text.visible(issue["proposal"])
    return shown


def editable(record: Json) -> Json:
    return {name: record[name] for name in _OF_A_MEMORY} | {"space_id": space_of(record["id"])}


def _compared(records: Sequence[Json]) -> list[Json]:
    texts = _side_by_side([record["content"] for record in records])
    return [editable(each) | {"pieces": own} for each, own in zip(records, texts, strict=True)]


def _versions(record: Json, entries: Sequence[Json]) -> list[Json]:
    """The texts of a conflict."""
    texts = [entry["set"][TEXT_FIELD] for entry in entries]
    return [
        _origin(entry)
        | {"content": text, "pieces": pieces, "is_shown": entry["change"] == record["change"]}
        for entry, text, pieces in zip(entries, texts, _side_by_side(texts), strict=True)
    ]


def _side_by_side(texts: Sequence[str]) -> list[list[Piece]]:
    """Each text whole, with the words that set it apart from the first (or second) as ADDED."""
    others = [texts[1] if len(texts) > 1 else texts[0], *[texts[0]] * (len(texts) - 1)]
    diffs = map(_visible_diff, others, texts)
    return [[piece for piece in pieces if piece[0] != REMOVED] for pieces in diffs]


def _visible_diff(old: str, new: str) -> list[Piece]:
    return diff(stored_text.visible(old), stored_text.visible(new))


def _origin(entry: Json) -> Json:
    return {name: entry[name] for name in ("change", "at", "node")}


def _history(entries: Sequence[Json]) -> Iterator[Json]:
    """Each text is compared with the one that its writer saw, which need not be the last."""
    texts: dict[str, str] = {}
    for entry in entries:
        fields = dict(entry["set"])
        text, pieces = fields.pop(TEXT_FIELD, None), None
        if isinstance(text, str):
            seen = [texts[change] for change in entry.get("replaces", []) if change in texts]
            differing = [earlier for earlier in seen if earlier != text]
            pieces = _visible_diff(differing[-1] if differing else text, text)
            texts[entry["change"]] = text
        yield _origin(entry) | {"fields": fields, "pieces": pieces}


def _relations(relations: Json) -> Iterator[Json]:
    for direction in ("outgoing", "incoming"):
        for edge in relations[direction]:
            yield {
                "id": edge["other_id"],
                "type": edge["rel_type"],
                "is_outgoing": direction == "outgoing",
                "is_archived": edge["other_archived"],
                "preview": stored_text.preview(edge["other_content"]),
            }
