"""What the operations return, in the shapes that the page draws."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from ygg.daemon.web import markdown
from ygg.domain.diffs import REMOVED, Piece, diff
from ygg.domain.jsontype import Json
from ygg.search import highlight
from ygg_sync.merge import TEXT_FIELD

_IN_A_ROW = "id project space type tags created_at pinned archived conflict".split()
_OF_A_MEMORY = (*_IN_A_ROW, "content", "change", "local", "source", "author", "access_count")
_WHERE_IT_APPLIES = ("when", "files", "file_marks", "package", "branch")
# Finding the matched words analyses the text again, at every keystroke.
_SEARCHED_CHARS = 4000
_RESTORABLE_PER_PROJECT = 20


def as_text(value: Any) -> Any:
    """With the hidden characters of every string in it spelled out. Not for what is sent back."""
    if isinstance(value, dict):
        return {as_text(key): as_text(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(as_text, value))
    return markdown.visible(value) if isinstance(value, str) else value


def rows(records: Sequence[Json]) -> list[Json]:
    return [{name: record[name] for name in _IN_A_ROW} | _glimpse(record) for record in records]


def _glimpse(record: Json) -> Json:
    """A search's hit shows its first match, and names the words to mark as the text has them."""
    text, terms = record["content"], record.get("explain", {}).get("terms")
    spans = highlight.spans(text[:_SEARCHED_CHARS], terms) if terms else []
    return {
        "preview": markdown.preview(text, spans[0][0] if spans else 0),
        "matched": sorted({text[start:end].strip(".") for start, end in spans}),
    }


def memory(shown: Json, history: Sequence[Json]) -> Json:
    return {
        "memory": _editable(shown),
        "body": markdown.render(shown["content"]),
        "source": markdown.visible(shown["content"]),
        "applies": as_text({name: shown[name] for name in _WHERE_IT_APPLIES}),
        "versions": _versions(shown, shown["versions"]) if "versions" in shown else None,
        "relations": list(_relations(shown["relations"])),
        "history": list(_history(history))[::-1],
    }


def review(queue: Json, steps: Sequence[Json]) -> Json:
    return queue | {
        "issues": list(map(_issue, _askable(queue["issues"]))),
        "steps": list(map(_previewed, steps)),
    }


def restorable(listing: Json) -> Json:
    """By project, each with its newest few."""
    projects = defaultdict(list)
    for each in reversed(listing["memories"]):
        projects[each["project"], each["space"]].append(each)
    return listing | {
        "memories": [
            {"project": project, "space": space, "ids": [each["id"] for each in own]}
            | {"newest": list(map(_previewed, own[:_RESTORABLE_PER_PROJECT]))}
            for (project, space), own in sorted(projects.items())
        ]
    }


def _previewed(described: Json) -> Json:
    rest = {name: value for name, value in described.items() if name != "content"}
    return rest | {"preview": markdown.preview(described["content"])}


def _askable(issues: Sequence[Json]) -> list[Json]:
    """A text's copies are settled first. Else its other issues would return with the next copy."""
    copied = {id for issue in issues if issue["safe"] for id in issue["ids"]}
    return [issue for issue in issues if issue["safe"] or copied.isdisjoint(issue["ids"])]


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
