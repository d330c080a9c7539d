"""Planning a split: the new content of every file, proved complete before any is written."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ygg.domain.jsontype import Json
from ygg.loadout import edits, model
from ygg.loadout.document import Document
from ygg.loadout.edits import Edit
from ygg.loadout.model import DOMAIN, LoadoutError
from ygg.loadout.rules import undo
from ygg.loadout.rules.folders import RulesFolder, confined
from ygg.loadout.rules.proposals import Analysis, Proposal
from ygg.loadout.rules.sections import TABLE_OPENING, find_table, table_row, without_memories
from ygg.system.files import textfiles

Choice = tuple[Analysis, Sequence[Proposal]]


class Split(NamedTuple):
    edits: list[Edit]
    """The instruction files come last, so that a crash never leaves text in neither place."""
    backups: list[Path]
    tokens_before: int
    tokens_after: int
    """Of the instruction files, with their tables."""


def plan_split(choices: Sequence[Choice], folder: RulesFolder) -> Split:
    copies, rules, mains, parts = [], [], [], []
    written = partial(undo.Written.of, folder.root)
    for analysis, proposals in choices:
        document, file = analysis.document, confined(folder.root, analysis.file)
        # A rule file is as private as the file that its text came from.
        mode = file.stat().st_mode & 0o666 | 0o600
        own = [
            Edit(folder.root / each.path, None, _rule_file(document, each), mode)
            for each in proposals
        ]
        main = Edit(file, document.content, _main_file(document, proposals, folder))
        _prove_complete(document, proposals, main, own)
        kept = without_memories(document.content)
        copies.append(Edit(edits.free_backup(file), None, kept, mode))
        by_id = {p.id: written(e.path, e.after) for p, e in zip(proposals, own, strict=True)}
        shortened = written(file, without_memories(main.after or b""))
        parts.append(undo.Part(shortened, written(copies[-1].path, kept), by_id))
        rules += own
        mains.append(main)
    before, after = (
        sum(Document(content or b"").tokens for content in contents)
        for contents in zip(*((main.before, main.after) for main in mains), strict=True)
    )
    index = _index(folder, [_record(each) for _, chosen in choices for each in chosen], after)
    run = undo.Run(folder.index.relative_to(folder.root).as_posix(), index.before is None, parts)
    journal = undo.journal_edit(folder.root, [*undo.read_journal(folder.root), run])
    planned = [*copies, journal, *rules, index, *mains]
    for edit in planned:
        confined(folder.root, edit.path)
    return Split(planned, [copy.path for copy in copies], before, after)


def _flow(items: Sequence[str]) -> str:
    quoted = (
        item if re.fullmatch(r"\w+(?:[ -]\w+)*", item) else json.dumps(item, ensure_ascii=False)
        for item in items
    )
    return f"[{', '.join(quoted)}]"


def _rule_file(document: Document, proposal: Proposal) -> bytes:
    front = [
        "---",
        f"id: {proposal.id}",
        f"keywords: {_flow(proposal.keywords)}",
        *([f"patterns: {_flow(proposal.patterns)}"] if proposal.patterns else []),
        f"priority: {DOMAIN}",
        "triggers:",
        *(f"  {name}: {json.dumps(value)}" for name, value in model.TRIGGERS.items()),
        "---",
    ]
    section = proposal.section
    # The blank line that parted it from the next section now parts it from the front matter.
    gap, *blanks = document.raw[section.end : section.stop] or [""]
    if not gap.endswith(("\n", "\r")):
        gap, blanks = document.newline, [gap]
    body = document.raw[section.start : section.end]
    return document.encode([*document.written(front), gap, *body, *blanks])


def _main_file(document: Document, proposals: Sequence[Proposal], folder: RulesFolder) -> bytes:
    moved = {line for each in proposals for line in range(each.section.start, each.section.stop)}
    rows = [
        table_row(each.section.title, each.keywords, DOMAIN, folder.shown(each.path))
        for each in proposals
    ]

    def with_lines(at: int, new: list[str]) -> bytes:
        before = [raw for line, raw in enumerate(document.raw[:at]) if line not in moved]
        after = [raw for line, raw in enumerate(document.raw[at:], at) if line not in moved]
        if before and not before[-1].endswith(("\n", "\r")):
            before.append(document.newline)
        elif before and not before[-1].strip() and not new[0]:
            new = new[1:]
        return document.encode([*before, *document.written(new if before else new[1:]), *after])

    if existing := find_table(document):
        return with_lines(existing[1], rows)
    at_end = with_lines(len(document.raw), ["", *TABLE_OPENING, *rows])
    if find_table(Document(at_end)):
        return at_end
    # A fence or a comment that is never closed would swallow a table at the end.
    return with_lines(min(moved), ["", *TABLE_OPENING, *rows, ""])


def _prove_complete(
    document: Document, proposals: Sequence[Proposal], main: Edit, rules: Sequence[Edit]
) -> None:
    """Checks the bytes that would be written, so a fault in the planning cannot hide a loss."""

    def lines_of(edit: Edit) -> list[str]:
        return Document(edit.after or b"").raw

    written = Counter(line.rstrip("\r\n") for edit in (main, *rules) for line in lines_of(edit))
    original = Counter(line.rstrip("\r\n") for line in document.raw if line.strip())
    if not "".join(written - original).isascii():  # New lines are UTF-8, so the rest must be.
        textfiles.checked("".join(document.raw), main.path)
    sections = (document.raw[each.section.start : each.section.end] for each in proposals)
    are_whole = all(
        "".join(section) in "".join(lines_of(rule))
        for section, rule in zip(sections, rules, strict=True)
    )
    if original - written or not are_whole:
        message = f"a split of {main.path} would not keep all of it, so nothing was written"
        raise LoadoutError("WOULD_LOSE_TEXT", message)


def _record(proposal: Proposal) -> Json:
    return {
        "id": proposal.id,
        "path": proposal.path,
        "keywords": proposal.keywords,
        "patterns": proposal.patterns,
        "priority": DOMAIN,
        "summary": proposal.summary,
        "triggers": model.TRIGGERS,
        "tokens_est": proposal.section.tokens,
        "lines": proposal.section.lines,
    }


def _index(folder: RulesFolder, records: list[Json], inline: int) -> Edit:
    before = edits.content_of(folder.index)
    index: Json = {"version": model.VERSION, "generated": "", "entries": []}
    index |= {} if before is None else model.read_index(folder.index)
    records = [*index["entries"], *records]
    index = model.with_entries(index, records, inline, model.observed_in(index))
    index["generated"] = model.timestamp()
    if not folder.loads_at_start:
        index["lazyLoad"] = True
    return Edit(folder.index, before, model.encoded(index))
