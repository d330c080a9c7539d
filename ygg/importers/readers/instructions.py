"""Instructions for agents, which become conventions.

A file such as CLAUDE.md or AGENTS.md gives a memory for each section. Cursor's rules give one for
each file under `.cursor/rules`, or for `.cursorrules`.
"""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from ygg.domain.jsontype import Json
from ygg.errors import Refusal
from ygg.importers import doubts, folders
from ygg.importers.readers import markdown
from ygg.importers.record import Item, LeftOut, SourceRecord, as_flag, present, skipping
from ygg.importers.report import Report
from ygg.store.writes.applicability_fields import file_metadata
from ygg.system.places import anchors, checkouts, git_state, projects
from ygg.system.places.projects import GLOBAL

NAMES = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "AGENTS.override.md", "GEMINI.md")
# By convention, these are not committed.
_PERSONAL = ("CLAUDE.local.md", "AGENTS.override.md")
_GEMINIS_OWN = "Gemini Added Memories"
_INCLUDE = r"^@\S+[ \t]*$"

_CURSOR, _MDC, _CURSORRULES = ".cursor", ".mdc", ".cursorrules"
# Cursor writes globs with no quotes, which is no YAML. A comma inside braces belongs to its glob.
_GLOB = re.compile(r"(?:\{[^{}\n]*\}|[^,\n])+")
_COMMENT = re.compile(r"\s#.*")


def read(path: Path, report: Report) -> Iterator[Item]:
    is_personal = path.name in _PERSONAL or git_state.is_ignored(path)
    checkout, files = checkouts.find(path.parent), {}
    is_shared = bool(checkout and is_at_top(path.parent, checkout.top) and not is_personal)
    with suppress(Refusal, LeftOut):  # Reported below.
        files = _files(_globs(markdown.load(path)[0].fields.get("paths", "")), "")
    for section in section_records(path, report, type="convention", without=_INCLUDE):
        section.doubt = doubts.PERSONAL if is_personal else ""
        section.is_in_every_clone = is_shared
        section.metadata |= files
        yield from _facts_of(section) if section.title.endswith(_GEMINIS_OWN) else [section]


def is_at_top(folder: Path, top: Path) -> bool:
    return folder in (top, top / ".claude", top / ".claude" / "rules")


def _facts_of(section: SourceRecord) -> Iterator[SourceRecord]:
    """One for each item of the list, so that deleting one does not shut out all later ones."""
    for text in filter(str.strip, re.split(r"(?m)^(?=- )", section.text)):
        yield replace(section, text=text.rstrip(), identity=f"{section.identity}\n{text.strip()}")


def section_records(
    path: Path, report: Report, *, type: str, without: str
) -> Iterator[SourceRecord]:
    """`without` matches lines that only point to other files."""
    name, seen = markdown.name_of(path.name), Counter[str]()
    with skipping(report, where := markdown.opening(path, report)):
        note, modified = markdown.load(path)
        for title, text in markdown.sections(re.sub(without, "", note.body, flags=re.M)):
            seen[title] += 1
            yield SourceRecord(
                text=text,
                identity=f"{name}\n{title}\n{seen[title]}",
                unique="in its source",
                title=title,
                type=type,
                updated=modified,
                metadata={"path": name},
                where=where,
            )


def holds_cursor_rules(path: Path) -> bool:
    """A repository's root does not count: given that, a person means its notes."""
    if path.is_file():
        return path.suffix.lower() == _MDC or path.name == _CURSORRULES
    if path.name == _CURSOR or path.parts[-2:] == (_CURSOR, "rules"):
        return any(markdown.files_under(_rules_in(path), Report(), (_MDC, ".md")))
    return any(markdown.files_under(path, Report(), (_MDC,))) and not any(
        file.name != "README.md" for file in markdown.files_under(path, Report())
    )


def read_cursor(path: Path, report: Report) -> Iterator[Item]:
    path = _rules_in(path.absolute())
    files = markdown.files_under(path, report, (_MDC, ".md"))
    marked = (
        place.parent for place in (path, *path.parents) if place.name in (_CURSOR, _CURSORRULES)
    )
    owner = next(marked, None)
    root = owner or (path if path.is_dir() else path.parent)
    project = (
        "" if not owner else GLOBAL if owner == Path.home() else folders.project_of(str(owner))
    )
    return markdown.each_file(
        files, partial(_rule, root, project, _below_top(owner) if owner else ""), report
    )


def _below_top(folder: Path) -> str:
    """The way from its repository's top, for rules in a package of a larger one."""
    place = projects.locate(folder)
    way = anchors.relative(str(folder), place) if place.top else None
    return way if way and way != "." else ""


def _rules_in(path: Path) -> Path:
    inside = path / "rules" if path.name == _CURSOR else path / _CURSOR / "rules"
    return inside if inside.is_dir() else path


def _rule(root: Path, project: str, inside: str, path: Path) -> SourceRecord:
    record = markdown.note_record(root, path, is_rule=True)
    properties = record.metadata.get("properties", {})
    if record.title == "RULE":  # Its folder has the rule's name.
        record.title = markdown.name_of(path.parent.name)
    record.project, record.type, record.origin = project, "convention", folders.real_name(root)
    record.fields["pinned"] = as_flag(properties.get("alwaysApply"))
    record.metadata |= _files(_globs(properties.pop("globs", "")), inside)
    return record


def _files(globs: list[str], inside: str) -> Json:
    """Globs count from the folder that holds `.cursor`. Those that ygg cannot use are only kept."""
    files: Json = {}
    others = []
    for glob in globs:
        path = glob.removeprefix("./").lstrip("/")
        if inside:
            path = f"{inside}/{path}" if "/" in glob else f"{inside}/**/{path}"
        with suppress(Refusal):
            if not glob.startswith("!") and len(files) < anchors.MAX_FILES:
                files |= file_metadata([path])
                continue
        others.append(glob)
    return files | present(other_globs=others)


def _globs(value: object) -> list[str]:
    text = "\n".join(map(str, value)) if isinstance(value, list) else str(value)
    text = _COMMENT.sub("", text).strip()
    if text.startswith("[") and text.endswith("]"):
        text = text[1:-1]
    globs = (each.strip().removeprefix("- ").strip(" \"'") for each in _GLOB.findall(text))
    return list(dict.fromkeys(each for each in globs if each not in ("", "null", "~")))
