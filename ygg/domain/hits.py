"""Search results as plain text, for pipes and for agents."""

from collections.abc import Mapping, Sequence
from typing import Any

from ygg.domain import framing
from ygg.system.text import one_line

PREVIEW_CHARACTERS = 160
_FACT_CHARACTERS = 400
NO_MATCHES = "(no matches; try other words, or `ygg list`)"


def describe(hit: Mapping[str, Any], *, with_score: bool = True) -> str:
    """The two lines above a hit's text. What is unknown or zero is left out."""
    marks = f"  score={hit['score']:.4f}" if with_score and hit.get("score") else ""
    marks += (" ~nearest" if hit.get("nearest") else "") + (" 📌" if hit["pinned"] else "")
    facts = [
        f"src={one_line(hit['source'])}" if hit["source"] else "",
        "" if hit["confidence"] is None else f"conf={hit['confidence']:.2f}",
        f"used={hit['access_count']}x" if with_score and hit["access_count"] else "",
        f"tags={one_line(','.join(hit['tags']))}" if hit["tags"] else "",
        framing.day(hit["stated_at"]),
        f"{framing.EARLIER} than {hit['earlier_than']}" if "earlier_than" in hit else "",
        framing.by(hit["teammate"]),
        *applies_lines(hit),
    ]
    return (
        f"{hit['id']}{marks}  project={one_line(hit['project'])}  type={one_line(hit['type'])}\n"
        f"  {'  '.join(filter(None, facts))}"
    )


def with_newer(hits: Sequence[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    """A likely successor stands before its hit, and one that only shares its subject after it."""
    shown: dict[str, Mapping[str, Any]] = {}
    for hit in hits:
        both = [hit, *([hit["newer"]] if "newer" in hit else [])]
        shown |= {each["id"]: each for each in (both[::-1] if "earlier_than" in hit else both)}
    return list(shown.values())


def applies_lines(record: Mapping[str, Any]) -> list[str]:
    """Where the memory applies."""
    marks = record["file_marks"]
    files = [f"{path} ({marks[path]})" if path in marks else path for path in record["files"]]
    facts = {name: record[name] for name in ("package", "branch", "subject", "when")}
    facts["about"] = ", ".join(files)
    return [f"{name}: {one_line(fact, _FACT_CHARACTERS)}" for name, fact in facts.items() if fact]


def explanation(hit: Mapping[str, Any]) -> str:
    parts = [f"{name} {part:.4f}" for name, part in hit["explain"]["parts"].items() if part]
    terms = one_line(", ".join(hit["explain"]["terms"]))
    return f"{hit['score']:.4f} = {' + '.join(parts)}" + (f"; matched {terms}" if terms else "")


def as_text(hits: Sequence[Mapping[str, Any]]) -> str:
    lines = []
    for hit in with_newer(hits):
        lines += [describe(hit), f"  {one_line(hit['content'], PREVIEW_CHARACTERS)}"]
        if "explain" in hit:
            lines.append(f"  {explanation(hit)}")
    return "\n".join(lines) or NO_MATCHES
