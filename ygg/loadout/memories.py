"""A store: a MEMORY.md and the topic files that it names."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ygg.domain import frontmatter
from ygg.domain.jsontype import Json
from ygg.loadout import checks, layers, model, names
from ygg.loadout.checks import Issue, error, warning
from ygg.loadout.document import Document, plain
from ygg.loadout.model import DOMAIN, MAX_ID, MAX_SUMMARY, TIERS, LoadoutError
from ygg.loadout.references import Reference, references_in
from ygg.system.places import claude_folders

FILE_NAME = "MEMORY.md"
USUAL_PLACES = (FILE_NAME, f".claude/{FILE_NAME}")
_TOP_ENTRIES = 10
_YES, _NO = ("true", "yes", "on"), ("false", "no", "off")


class MemoryFolder:
    def __init__(self, path: Path) -> None:
        """Takes the MEMORY.md or its folder."""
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

    def index(self, *, lazy: bool = False, observed: int | None = None) -> Json:
        entries = model.entries_of(self.records)
        return {
            "version": model.VERSION,
            "generated": model.timestamp(),
            "source": str(self.file),
            "entries": self.records,
            "budget": model.budget_of(entries, self.document.tokens, observed),
            **({"lazyLoad": True} if lazy else {}),
        }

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


def default_store(cwd: Path) -> Path:
    """The folder of this project's own MEMORY.md, else of Claude Code's memory for it."""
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
