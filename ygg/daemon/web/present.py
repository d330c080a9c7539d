"""What the operations return, in the shapes that the page draws."""

from collections.abc import Iterator, Sequence

from ygg.daemon.web import markdown
from ygg.daemon.web.diffs import REMOVED, Piece, diff
from ygg.domain.jsontype import Json
from ygg_sync.merge import TEXT_FIELD

_IN_A_ROW = ("id", "project", "type", "tags", "created_at", "pinned", "archived", "conflict")
_OF_A_MEMORY = (*_IN_A_ROW, "content", "change", "local", "source", "access_count")


def rows(records: Sequence[Json]) -> list[Json]:
    return [
        {name: record[name] for name in _IN_A_ROW}
        | {"preview": markdown.preview(record["content"])}
        for record in records
    ]


def memory(shown: Json, history: Sequence[Json]) -> Json:
    return {
        "memory": _editable(shown),
        "body": markdown.render(shown["content"]),
        "source": markdown.visible(shown["content"]),
        "versions": _versions(shown, shown["versions"]) if "versions" in shown else None,
        "relations": list(_relations(shown["relations"])),
        "history": list(_history(history))[::-1],
    }


def review(queue: Json) -> Json:
    return queue | {"issues": [_issue(issue) for issue in queue["issues"]]}


def _issue(issue: Json) -> Json:
    records = issue["records"]
    texts = _side_by_side([record["content"] for record in records])
    shown = issue | {
        "records": [
            _editable(record) | {"pieces": pieces}
            for record, pieces in zip(records, texts, strict=True)
        ]
    }
    if "versions" in issue:
        shown["versions"] = _versions(records[0], issue["versions"])
    if "proposal" in issue:
        shown["proposal"] = markdown.visible(issue["proposal"])
    return shown


def _editable(record: Json) -> Json:
    return {name: record[name] for name in _OF_A_MEMORY}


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
    return diff(markdown.visible(old), markdown.visible(new))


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
                "preview": markdown.preview(edge["other_content"]),
            }
