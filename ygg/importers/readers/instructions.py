"""Files such as CLAUDE.md and AGENTS.md: one memory for each section."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ygg.importers.readers import markdown
from ygg.importers.record import Item, LeftOut, SourceRecord, Unusable
from ygg.importers.report import Report

NAMES = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "AGENTS.override.md", "GEMINI.md")
_INCLUDE = r"^@\S+[ \t]*$"


def read(path: Path, report: Report) -> Iterator[Item]:
    return section_records(path, report, type="convention", without=_INCLUDE)


def section_records(
    path: Path, report: Report, *, type: str, without: str = "(?!)"
) -> Iterator[SourceRecord]:
    """`without` matches lines that only point to other files."""
    try:
        note, modified = markdown.load(path)
    except (Unusable, LeftOut) as error:
        report.skip(path, str(error), unreadable=isinstance(error, Unusable))
        return
    name = markdown.name_of(path.name)
    seen: Counter[str] = Counter()
    for headings, text in markdown.sections(re.sub(without, "", note.body, flags=re.M)):
        title = " › ".join(headings)
        seen[title] += 1
        yield SourceRecord(
            text=text,
            identity=f"{name}\n{title}\n{seen[title]}",
            unique="in its source",
            title=title,
            type=type,
            updated=modified,
            metadata={"path": name},
            where={"file": str(path)},
        )
