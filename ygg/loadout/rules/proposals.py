"""Which sections should move, and under which names."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from ygg.domain.jsontype import Json
from ygg.loadout import model, names
from ygg.loadout.document import Document
from ygg.loadout.model import DOMAIN, MAX_SUMMARY, LoadoutError
from ygg.loadout.references import references_in
from ygg.loadout.rules import safety, table
from ygg.loadout.rules.places import RulesFolder
from ygg.loadout.rules.sections import Section, sections_of

_ALWAYS_STAYS_UP_TO, _ALWAYS_MOVES_FROM = 8, 15
_ID_WORDS, _ID_CHARACTERS = 3, 48
_FILLER = names.STOP_WORDS | {"rule", "rules", "non", "negotiable", "nonnegotiable"}
_NON_NEGOTIABLE = re.compile("non.?negotiable", re.I)
_PARENTHESES = re.compile(r"\([^()]*\)")
_IMPORT = re.compile(r"(?:^|\s)@(?:[~.]*/[\w.~/-]+|[\w./-]+\.(?:md|txt|json)\b|README\b)")
# Not for a rule file: Windows' device names, and the names of files that hosts load by themselves.
_RESERVED = re.compile(r"con|prn|aux|nul|com\d|lpt\d|claude|agents|gemini")


class Signals(NamedTuple):
    words: tuple[str, ...] = tuple(
        """
        ci github workflow runner docker kubernetes terraform deploy deployment release publish npm
        pypi migration migrations frontend backend dev server marketing product shipping
        """.split()
    )
    stop_words: frozenset[str] = _FILLER
    patterns: tuple[tuple[str, tuple[str, ...]], ...] = (
        ("ci_pipeline", ("ci", "workflow")),
        ("package_release", ("publish", "release")),
        ("dev_workflow", ("dev server",)),
    )

    @classmethod
    def read(cls, path: Path) -> "Signals":
        given, usual = model.read_json(path), cls()
        if not isinstance(given, dict) or not isinstance(given.get("patterns", {}), dict):
            message = f"{path} must be an object of domainSignals, stopWords and patterns"
            raise LoadoutError("INVALID_SIGNALS", message)
        patterns = given.get("patterns", {}).items()
        return cls(
            model.texts(given["domainSignals"]) if "domainSignals" in given else usual.words,
            usual.stop_words.union(map(str.lower, model.texts(given.get("stopWords")))),
            tuple((name, model.texts(words)) for name, words in patterns) or usual.patterns,
        )


class Proposal(NamedTuple):
    section: Section
    id: str
    path: str
    keywords: list[str]
    patterns: list[str]
    summary: str
    reason: str

    def as_json(self) -> Json:
        return {
            "section": self.section.as_json(),
            "suggestedId": self.id,
            "suggestedPath": self.path,
            "suggestedKeywords": self.keywords,
            "suggestedPatterns": self.patterns,
            "suggestedPriority": DOMAIN,
            "suggestedSummary": self.summary,
            "reason": self.reason,
        }


class Analysis:
    def __init__(self, file: Path, folder: RulesFolder, signals: Signals, taken: set[str]) -> None:
        """Adds the ids that it proposes to `taken`."""
        self.file = file
        self.document = Document.read(file)
        self.sections = sections_of(self.document)
        self._signals = signals
        self._listed = [each.line - 1 for each in references_in(self.document, file.parent)]
        self._code = self.document.lines_in("fence", "code_block")
        self.staying: dict[Section, str] = {}
        """The sections that stay in the file, each with the reason."""
        for section in self.sections:
            if reason := self._reason_to_stay(section):
                self.staying[section] = reason
        moving = [section for section in self.sections if section not in self.staying]
        short = [self._id_of(_PARENTHESES.sub(" ", section.title)) for section in moving]
        self.proposals = []
        for section, wanted in zip(moving, short, strict=True):
            if not wanted or short.count(wanted) > 1 or wanted in taken:
                wanted = self._id_of(section.title, 2 * _ID_WORDS) or "section"
            taken.add(entry_id := names.unique(wanted, taken))
            self.proposals.append(self._proposal(section, entry_id, folder.path_of(entry_id)))

    def _reason_to_stay(self, section: Section) -> str:
        span = range(section.start, section.end)
        prose = [self.document.lines[line] for line in span if line not in self._code]
        has_signal = bool(self._signals_in(section.title))
        if section.level < 2 or section.title.lower() in ("role", table.HEADING.lower()):
            return "part of the file's frame"
        if section.lines <= _ALWAYS_STAYS_UP_TO:
            return "short"
        # With a topic beside it, "non-negotiable" holds for that topic; alone, for everything.
        holds_always = _NON_NEGOTIABLE.search(section.title) and not has_signal
        if holds_always or safety.is_safety_rule(section, self.document):
            return safety.REASON
        if any(_IMPORT.search(re.sub("`[^`]*`", "", line)) for line in prose):
            return "it imports a file"
        if self.file.name == "MEMORY.md" and any(line in span for line in self._listed):
            return "it lists topic files"
        return "" if section.lines >= _ALWAYS_MOVES_FROM or has_signal else "short"

    def _words(self, title: str) -> list[str]:
        words = list(dict.fromkeys(names.words_of(title)))
        telling = [word for word in words if word not in self._signals.stop_words]
        return [word for word in telling if not word.isdigit()] or telling or words

    def _id_of(self, title: str, words: int = _ID_WORDS) -> str:
        entry_id = names.slug(" ".join(self._words(title)[:words]))[:_ID_CHARACTERS].strip("-")
        return f"{entry_id}-rules" if _RESERVED.fullmatch(entry_id) else entry_id

    def _signals_in(self, text: str) -> list[str]:
        return _found(self._signals.words, text)

    def _proposal(self, section: Section, entry_id: str, path: str) -> Proposal:
        words = [*self._words(section.title), *self._signals_in(section.content)]
        blocks = self.document.prose(section.start, section.end)
        first = next((text for kind, text in blocks if kind == "paragraph" and text), "")
        numbered = re.search(rf"^(\d+[.)] ){re.escape(first)}$", section.content, re.M)
        summary = (numbered[1] if numbered and first else "") + first or section.title or entry_id
        is_long = section.lines >= _ALWAYS_MOVES_FROM
        return Proposal(
            section,
            entry_id,
            path,
            list(dict.fromkeys(words)) or [entry_id],
            [name for name, signs in self._signals.patterns if _found(signs, section.content)],
            summary if len(summary) <= MAX_SUMMARY else summary[: MAX_SUMMARY - 1] + "…",
            f"it has {section.lines} lines" if is_long else "its heading names one kind of task",
        )

    def as_json(self) -> Json:
        return {
            "filePath": str(self.file),
            "totalLines": self.document.line_count,
            "totalTokens": self.document.tokens,
            "sections": [section.as_json() for section in self.sections],
            "proposals": [proposal.as_json() for proposal in self.proposals],
            "coreCandidate": [section.as_json() for section in self.staying],
        }

    def stats(self) -> Json:
        on_demand = sum(proposal.section.tokens for proposal in self.proposals)
        always = sum(section.tokens for section in self.staying)
        return {
            "file": str(self.file),
            "totalLines": self.document.line_count,
            "totalTokens": self.document.tokens,
            "sections": len(self.sections),
            "coreSections": len(self.staying),
            "proposedExtractions": len(self.proposals),
            "alwaysLoadedTokens": always,
            "onDemandTokens": on_demand,
            "savingsPercent": model.rounded(100 * on_demand, always + on_demand),
        }


def analyse(files: list[Path], folder: RulesFolder, signals: Path | None = None) -> list[Analysis]:
    usual = folder.root / ".claude" / "signals.json"
    chosen = Signals.read(signals or usual) if signals or os.path.isfile(usual) else Signals()
    taken = folder.taken_ids()
    return [Analysis(file, folder, chosen, taken) for file in files]


def _found(phrases: tuple[str, ...], text: str) -> list[str]:
    """As whole words: "product" is not in "production"."""
    spaced = f" {' '.join(names.words_of(text))} "
    return [each for each in phrases if f" {' '.join(names.words_of(each))} " in spaced]
