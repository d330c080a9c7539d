"""Which sections should move, and under which names."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from ygg.domain.jsontype import Json
from ygg.loadout import model, names
from ygg.loadout.document import Document
from ygg.loadout.memories import references_in
from ygg.loadout.model import DOMAIN, MAX_SUMMARY, LoadoutError
from ygg.loadout.rules import folders
from ygg.loadout.rules.folders import RulesFolder
from ygg.loadout.rules.sections import TABLE_HEADING, Section, sections_of

_ALWAYS_STAYS_UP_TO, _ALWAYS_MOVES_FROM = 8, 15
_ID_WORDS, _ID_CHARACTERS = 3, 48
_FILLER = names.STOP_WORDS | {"rule", "rules", "non", "negotiable", "nonnegotiable"}
_NON_NEGOTIABLE = re.compile("non.?negotiable", re.I)
_PARENTHESES = re.compile(r"\([^()]*\)")
_IMPORT = re.compile(r"(?:^|\s)@(?:[~.]*/[\w.~/-]+|[\w./-]+\.(?:md|txt|json)\b|README\b)")
# Not for a rule file: Windows' device names, and the names of files that hosts load by themselves.
_RESERVED = re.compile(r"con|prn|aux|nul|com\d|lpt\d|claude|agents|gemini")

SAFETY_RULE = "a safety rule"
_SAFETY_HEADING = re.compile(
    r"\b(?:safe(?:ty|guards?)|security|guard ?rails?|never|do not|don['’]?ts?|must|always|forbidden"
    r"|prohibit\w*|banned|danger\w*|destructive|critical|important|mandatory|warnings?|secrets"
    r"|credentials|boundaries|restrictions|red lines|off.limits|(?:hard|golden|absolute) rules?"
    r"|s[ée]curit[ée]|seguridad|seguran[çc]a|sicurezza|sicherheit\w*|verbot\w*|interdi\w+"
    r"|prohibid\w+|jamais|nunca|niemals|безопасност\w*|запре[тщ]\w*|никогда|нельзя)\b"
    r"|安全|禁止|严禁|嚴禁|厳禁|セキュリティ|보안|안전|금지|[⚠🚨⛔🛑🚫]",
    re.I,
)
_FORBIDS = re.compile(
    r"\b(?:never|do not|don['’]t|must not|mustn['’]t|under no circumstances|forbidden|prohibited"
    r"|not allowed|(?:ask|confirm) (?:\w+ ){0,3}before|without (?:\w+ )?(?:approval|confirmation)"
    r"|jamais|nunca|niemals|никогда|нельзя|запрещ\w+)\b|禁止|严禁|切勿|絶対に|절대|금지",
    re.I,
)
_SHOUTS = re.compile(r"\b(?:NEVER|DO NOT|DON['’]T|MUST NOT|CRITICAL|DANGER)\b|严禁|切勿|厳禁")
_HARM = re.compile(
    r"\b(?:delet\w+|drop|truncate|wipe|destroy|overwrite|rm -\w+|reset --hard|force.push\w*|push\w*"
    r"|sudo|prod|production|secrets?|credentials?|passwords?|(?:api|private) keys?|\w+ tokens"
    r"|(?:customer|personal|user|patient) data|pii|supprim\w+|borr\w+|l[öo]sch\w+|удал\w+"
    r"|парол\w+)\b|\.env\b|--force|--no-verify|删除|削除|삭제|密[码钥]|本番|生产",
    re.I,
)
# A section in which this share of the blocks forbids something is a list of prohibitions.
_MOSTLY = 0.5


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
        self.file, self.folder = file, folder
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
        if section.level < 2 or section.title.lower() in ("role", TABLE_HEADING.lower()):
            return "part of the file's frame"
        if section.lines <= _ALWAYS_STAYS_UP_TO:
            return "short"
        # With a topic beside it, "non-negotiable" holds for that topic; alone, for everything.
        holds_always = _NON_NEGOTIABLE.search(section.title) and not has_signal
        if holds_always or _is_safety_rule(section, self.document):
            return SAFETY_RULE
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


def analyse(
    file: Path | None, rules_dir: Path | None, signals: Path | None, memory: bool = False
) -> list[Analysis]:
    """Of the instruction file and, with `memory`, of its repository's MEMORY.md."""
    file = folders.instruction_file(file)
    folder = RulesFolder.under(folders.root_of(file), rules_dir)
    files = [file, folders.memory_file(folder.root)] if memory else [file]
    usual = folder.root / ".claude" / "signals.json"
    chosen = Signals.read(signals or usual) if signals or os.path.isfile(usual) else Signals()
    taken = folder.taken_ids()
    distinct = {each.resolve(): each for each in files}.values()
    return [Analysis(each, folder, chosen, taken) for each in distinct]


def _found(phrases: tuple[str, ...], text: str) -> list[str]:
    """As whole words: "product" is not in "production"."""
    spaced = f" {' '.join(names.words_of(text))} "
    return [each for each in phrases if f" {' '.join(names.words_of(each))} " in spaced]


def _is_safety_rule(section: Section, document: Document) -> bool:
    """Such a rule must hold on every task, however long it is."""
    blocks = list(document.prose(section.start, section.end))
    headings = [section.chapter, *(text for kind, text in blocks if kind == "heading")]
    texts = [text for kind, text in blocks if kind != "heading"]
    sentences = [each for text in texts for each in re.split(r"(?<=[.!?])\s+", text)]
    forbidding = sum(bool(_FORBIDS.search(text)) for text in texts)
    return (
        any(map(_SAFETY_HEADING.search, headings))
        or any(map(_SHOUTS.search, texts))
        or any(_FORBIDS.search(each) and _HARM.search(each) for each in sentences)
        or forbidding > _MOSTLY * len(texts)
    )
