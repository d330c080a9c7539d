"""Search results as plain text, for pipes and for agents."""

from collections.abc import Mapping, Sequence
from typing import Any

from ygg.system.text import one_line

PREVIEW_CHARACTERS = 160
_FACT_CHARACTERS = 400
NO_MATCHES = "(no matches; try other words, or `ygg list`)"


def describe(hit: Mapping[str, Any]) -> str:
    """The two lines above a hit's text."""
    marks = (" ~nearest" if hit.get("nearest") else "") + (" 📌" if hit["pinned"] else "")
    confidence = "?" if hit["confidence"] is None else f"{hit['confidence']:.2f}"
    tags = f"  tags={one_line(','.join(hit['tags']))}" if hit["tags"] else ""
    if hit.get("author"):
        tags += f"  by={one_line(hit['author'])}"
    tags += "".join(f"  {line}" for line in applies_lines(hit))
    return (
        f"{hit['id']}  score={hit['score']:.4f}{marks}"
        f"  project={one_line(hit['project'])}  type={one_line(hit['type'])}\n"
        f"  src={one_line(hit['source'])}  conf={confidence}  used={hit['access_count']}x{tags}"
    )


def applies_lines(record: Mapping[str, Any]) -> list[str]:
    """Where the memory applies."""
    marks = record["file_marks"]
    files = [f"{path} ({marks[path]})" if path in marks else path for path in record["files"]]
    facts = {name: record[name] for name in ("package", "branch", "when")}
    facts["about"] = ", ".join(files)
    return [f"{name}: {one_line(fact, _FACT_CHARACTERS)}" for name, fact in facts.items() if fact]


def explanation(hit: Mapping[str, Any]) -> str:
    parts = [f"{name} {part:.4f}" for name, part in hit["explain"]["parts"].items() if part]
    terms = one_line(", ".join(hit["explain"]["terms"]))
    return f"{hit['score']:.4f} = {' + '.join(parts)}" + (f"; matched {terms}" if terms else "")


def as_text(hits: Sequence[Mapping[str, Any]]) -> str:
    lines = []
    for hit in hits:
        lines += [describe(hit), f"  {one_line(hit['content'], PREVIEW_CHARACTERS)}"]
        if "explain" in hit:
            lines.append(f"  {explanation(hit)}")
    return "\n".join(lines) or NO_MATCHES
