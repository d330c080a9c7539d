"""A store: a MEMORY.md and the topic files that it names."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from ygg.domain import frontmatter
from ygg.domain.jsontype import Json
from ygg.loadout import checks, layers, model, names
from ygg.loadout.checks import Issue, error, warning
from ygg.loadout.document import Document, plain
from ygg.loadout.model import DOMAIN, MAX_ID, MAX_SUMMARY, TIERS, LoadoutError
from ygg.system.places import claude_folders

FILE_NAME = "MEMORY.md"
USUAL_PLACES = (FILE_NAME, f".claude/{FILE_NAME}")
_TOP_ENTRIES = 10
_YES, _NO = ("true", "yes", "on"), ("false", "no", "off")

_BULLET = re.compile(r"\s*(?:[-*+]|\d{1,3}[.)])\s+")
_ARROW = re.compile(r"→|(?<!-)->")
_DASH = re.compile(r"—|\s(?:--|–)\s")
_QUOTED = re.compile(r"`([^`]+)`(.*)")
_LINK = re.compile(
    r"(?<!!)\[((?:[^\[\]]|\[[^\[\]]*\])*+)\]"
    r"""\(\s*(?:<([^<>]+)>|((?:[^()"]|\([^()]*\))++))\s*(?:"[^"]*"\s*)?\)"""
)
_CODE_SPAN = re.compile(r"`[^`]*`")
_ELSEWHERE = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+:|//")
_MARKDOWN = (".md", ".markdown")
_JOINTS = " \t*_—–-:|"
# With more words than this and no description, a line is a sentence and not a reference.
_MAX_BARE_NAME_WORDS = 6
# A remark after the path may hold an arrow or two of its own.
_ARROWS_TRIED = 3


class Reference(NamedTuple):
    """A line of a MEMORY.md that names a topic file."""

    line: int
    """From 1."""
    name: str
    description: str
    target: str
    file: Path | None
    """None if it is not there."""
    in_passing: bool = False
    """A link inside a sentence, which counts only if no line lists the file."""


class MemoryFolder:
    def __init__(self, path: Path | None) -> None:
        """Takes the MEMORY.md or its folder. None stands for this project's."""
        path = path or default_store()
        self.file = Path(os.path.abspath(path / FILE_NAME if path.is_dir() else path))
        self.folder = self.file.parent
        self.document = Document.read(self.file)
        self.references = references_in(self.document, self.folder)
        self.missing = [each.target for each in self.references if not each.file]
        self.previous = self._previous_ids()
        """The ids in the store's last index, by path."""
        self.records = [self._record(each, each.file) for each in self.references if each.file]

    def _previous_ids(self) -> dict[str, str]:
        with suppress(LoadoutError):
            return {each.path: each.id for each in model.entries_at(self.folder / model.INDEX_NAME)}
        return {}

    def _relative(self, file: Path) -> str:
        try:
            return Path(os.path.relpath(file, self.folder)).as_posix()
        except ValueError:  # On another drive.
            return str(file)

    def _record(self, reference: Reference, file: Path) -> Json:
        topic, path = Document.read(file), self._relative(file)
        fields = topic.note.fields
        title = model.text_or_blank(fields.get("name"))
        name = reference.name or title or file.stem
        described = " ".join(model.text_or_blank(fields.get("description")).split())
        summary = reference.description or described or f"Memory: {name}"
        if entry_id := model.text_or_blank(fields.get("id")).strip():
            keywords = frontmatter.listed(fields.get("keywords"))
        else:
            entry_id, fields = self._derived_id(name, path), {}
            headings = [plain(each.text) for each in topic.headings() if each.level <= 3]
            keywords = names.keywords_of([name, title, *headings]) or names.words_of(entry_id)
        return {
            "id": entry_id,
            "path": path,
            "keywords": keywords,
            "patterns": frontmatter.listed(fields.get("patterns")),
            "priority": priority_in(fields),
            "summary": summary[:MAX_SUMMARY],
            "triggers": _triggers_in(fields),
            "tokens_est": topic.tokens,
            "lines": topic.line_count,
        }

    def _derived_id(self, name: str, path: str) -> str:
        # Logs and other layers know a topic by the id that it already has.
        if (older := names.ascii_slug(name)) and self.previous.get(path) == older:
            return older
        return names.slug(name) or names.slug(Path(path).stem) or "topic"

    def index(self, observed: int | None = None) -> Json:
        head = {"version": model.VERSION, "generated": model.timestamp(), "source": str(self.file)}
        return model.with_entries(head, self.records, self.document.tokens, observed)

    def orphans(self) -> list[str]:
        named = {self.file, *(each.file for each in self.references)}
        return sorted(self._relative(file) for file in self._markdown_files() if file not in named)

    def _markdown_files(self) -> Iterator[Path]:
        # If MEMORY.md is at a repository's root, only the `memory` folder below it holds topics.
        in_repository = os.path.lexists(self.folder / ".git")
        for folder, below, files in os.walk(self.folder):
            if in_repository and Path(folder) == self.folder:
                below[:] = [name for name in below if name == "memory"]
            below[:] = [name for name in below if name[0] != "." and name != "node_modules"]
            topics = (name for name in files if name.endswith(".md") and name[0] != ".")
            yield from (Path(folder, name) for name in topics)

    def issues(self) -> list[Issue]:
        return [*self._own_issues(), *checks.of_index(self.index())]

    def _own_issues(self) -> Iterator[Issue]:
        for each in self.references:
            if not each.file:
                message = f"line {each.line} names {each.target}, which does not exist"
                hint = "Correct the path, or delete the line"
                yield error("MISSING_TOPIC_FILE", message, hint=hint)
        for orphan in self.orphans():
            hint = f"To route to it, add the line `- [Title]({orphan}) — what it covers`"
            yield warning("ORPHAN_TOPIC_FILE", f"no line names {orphan}", hint=hint)
        if not self.references:
            hint = "Write `- [Title](file.md) — hint` or `- Title — hint → file.md`"
            yield warning("NO_REFS", f"{self.file.name} names no topic file", hint=hint)
        for path, times in Counter(record["path"] for record in self.records).items():
            if times > 1:
                yield warning("DUPLICATE_REF", f"{times} lines name {path}")
        for each in self.references:
            if not each.name:
                yield warning("EMPTY_NAME", f"line {each.line} gives its topic no name")
            elif (length := len(names.slug(each.name))) > MAX_ID:
                message = f"the name on line {each.line} makes an id of {length} characters"
                hint = f"Keep it to {MAX_ID}, and put the rest in the description"
                yield warning("ID_TOO_LONG", message, hint=hint)

    def stats(self) -> Json:
        entries, inline = model.entries_of(self.records), self.document.tokens
        budget, topics = model.budget_of(entries, inline), sum(each.tokens for each in entries)
        largest = sorted(entries, key=lambda entry: -entry.tokens)[:_TOP_ENTRIES]
        return {
            "totalTokens": inline + topics,
            "inlineTokens": inline,
            "topicTokens": topics,
            "entryCount": len(entries),
            **{f"{tier}Count": sum(each.priority == tier for each in entries) for tier in TIERS},
            "alwaysLoadedEst": budget["always_loaded_est"],
            "onDemandTotalEst": budget["on_demand_total_est"],
            "avgTaskLoadEst": budget["avg_task_load_est"],
            "savingsPercent": model.rounded(100 * budget["on_demand_total_est"], inline + topics),
            "topEntries": [
                {"id": e.id, "tokens": e.tokens, "priority": e.priority} for e in largest
            ],
            "orphanCount": len(self.orphans()),
            "missingCount": len(self.missing),
        }


def priority_in(fields: Json) -> str:
    priority = model.text_or_blank(fields.get("priority")).strip().lower()
    return priority if priority in TIERS else DOMAIN


def _triggers_in(fields: Json) -> dict[str, bool]:
    given = fields.get("triggers")
    triggers = dict(model.TRIGGERS)
    for name, value in given.items() if isinstance(given, dict) else ():
        if name in triggers and str(value).lower() in _YES + _NO:
            triggers[name] = str(value).lower() in _YES
    return triggers


def default_store() -> Path:
    """The folder of this project's own MEMORY.md, else of Claude Code's memory for it."""
    cwd = Path.cwd()
    roots = dict.fromkeys([cwd, repository_of(cwd) or cwd])
    own = [root / folder for root in roots for folder in (".", ".claude", "memory")]
    kept = [
        claude_folders.home() / "projects" / claude_folders.slug_of(str(r)) / "memory"
        for r in roots
    ]
    return next((folder for folder in own + kept if (folder / FILE_NAME).is_file()), kept[-1])


def repository_of(folder: Path) -> Path | None:
    """A repository of dot-files in the home folder does not count."""
    for place in (folder, *folder.parents):
        if place == layers.home_of():
            break
        if os.path.lexists(place / ".git"):
            return place
    return None


def references_in(document: Document, store: Path) -> list[Reference]:
    code = document.lines_in("fence") | document.lines_in("html_block", opening="<!--")
    found: list[Reference] = []
    for number, line in enumerate(document.lines[document.body_start :], document.body_start + 1):
        if number - 1 not in code:
            found += _of_line(number, line, store)
    listed = {each.file for each in found if not each.in_passing}
    references = []
    for each in found:
        if not each.in_passing or each.file not in listed:
            references.append(each)
            listed.add(each.file)
    return references


def _of_line(number: int, line: str, store: Path) -> list[Reference]:
    bullet = _BULLET.match(line)
    text = line[bullet.end() if bullet else 0 :].strip()
    links = list(_links(number, text, store))
    if links and not links[0].in_passing:
        return links
    arrow = _after_arrow(number, text, store, is_bullet=bool(bullet))
    return [arrow] if arrow else links


def _links(number: int, text: str, store: Path) -> Iterator[Reference]:
    quoted = [span.span() for span in _CODE_SPAN.finditer(text)]
    for link in _LINK.finditer(text):
        address, _, anchor = (link[2] or link[3]).strip().partition("#")
        is_quoted = any(start <= link.start() < end for start, end in quoted)
        if is_quoted or _ELSEWHERE.match(address) or not address.lower().endswith(_MARKDOWN):
            continue
        file = _locate(address, store) or _locate(unquote(address), store)
        before, after = text[: link.start()], text[link.end() :]
        leads = not any(map(str.isalnum, before))
        name = re.sub(r"\.md$", "", plain(link[1]))
        description = plain(after.lstrip(_JOINTS).rstrip("| ") if leads else text)
        if _ARROW.search(before[-4:]):
            name, description = _name_and_description(_ARROW.split(before)[0])
        elif not leads and not (file and file.is_relative_to(store)):
            continue
        # Links to several parts of one file make one topic.
        in_passing = bool(file) and (bool(anchor) or not (leads or _ARROW.search(before[-4:])))
        yield Reference(number, name, description, unquote(address), file, in_passing)


def _after_arrow(number: int, text: str, store: Path, *, is_bullet: bool) -> Reference | None:
    for arrow in reversed(list(_ARROW.finditer(text))[-_ARROWS_TRIED:]):
        before, after = text[: arrow.start()], text[arrow.end() :].strip()
        quoted = _QUOTED.fullmatch(after)
        target, rest = (quoted[1].strip(), quoted[2].strip()) if quoted else (after, "")
        is_topic = target.lower().endswith(_MARKDOWN) or target.startswith("memory/")
        if _ELSEWHERE.match(target) or re.search(r"[*<>`]", target) or text.startswith("#"):
            continue
        if rest and not (is_bullet and is_topic and not os.path.isabs(target)):
            continue
        name, description = _name_and_description(before)
        file = _locate(target, store)
        is_title = len(name.split()) <= _MAX_BARE_NAME_WORDS and not re.search("[`→]|->", before)
        if file:
            is_listed = bool(description and (quoted or is_topic))
            is_listed |= is_topic and (is_bullet or is_title)
        else:
            # A missing file is an error, so the line must then clearly be a reference.
            is_last_step = _ARROW.search(name if quoted else before)
            is_path = is_topic and (bool(quoted) or " " not in target) and not is_last_step
            has_form = bool(description) or (is_title and bool(quoted) and not rest)
            is_listed = is_path and has_form
        if is_listed:
            return Reference(number, name, description, target, file)
    return None


def _name_and_description(text: str) -> tuple[str, str]:
    name, *description = _DASH.split(text, maxsplit=1)
    return plain(name.strip()), " ".join("".join(description).split())


def _locate(target: str, store: Path) -> Path | None:
    relative = os.path.expanduser(target.replace("\\", "/").replace("\0", ""))
    for folder in (store, store.parent):
        place = Path(os.path.normpath(folder / relative))
        if os.path.isfile(place):
            return place
    return None
