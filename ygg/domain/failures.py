"""Finding the errors in a command's output, and telling whether a text quotes one.

An error is compared as phrases of words, without what differs from run to run: paths, addresses
and most numbers. "No module named yaml" and "No module named django" share nearly every word and
need different fixes, so a phrase counts only in its order, and with its names.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

_MOST_ERRORS = 8
_MAX_LINE_CHARACTERS = 400
_SHORTEST_PHRASE, _LONGEST_PHRASE = 3, 10
# A quote may lack the start of a phrase, if it keeps this many words and every name.
SHORTEST_QUOTE = 4
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_ERROR = re.compile(
    r"(?:Error|Exception)\b|\bE[A-Z]{4,}\b|ERR[!_]|(?i:\b(?:error|fatal|panic(?:ked)?|denied"
    r"|failed(?: to|:)|refused|rejected|cannot|can't|unable to|could(?: not|n't)|not found|no such"
    r"|no module|timed out|segmentation fault|undefined (?:reference|symbol)|not recognized"
    r"|does not exist|unknown (?:option|command|flag))(?!\w))|^FAIL(?:ED)?\b"
)
# Source code in a traceback, warnings, totals, and what hosts put around the output.
_NO_ERROR = re.compile(
    r"(?:>\s+)?(?:raise|except|throw|catch|class|def|import|from|return|if|with|at|File) "
    r"|Traceback |During handling|The above exception|[#=_!]|//|\d+ *\||(?:ok|PASS\w*|✓|✔)\s"
    r"|(?i:exit code|process group|</?untrusted|<exited|\(empty\)|(?:npm )?warn|deprecat)"
    r"|(?:Error|Signal): \(none\)|Command: |Directory: \(root\)|\[?Command exited with|<shellId"
    r"|.*(?:Warning: |\b(?:0|[Nn]o) (?:errors?|fail)|\bPASSED\b|\.\.\. ok$)"
)
_FAILURE_COUNT = re.compile(r"\b[1-9]\d* (?:failed|failing|failures?|errors?)\b")
_KIND = re.compile(r"[a-z]+(?:error|exception)")
# Python 3.6 gave one failure a second name.
_SAME_KIND = {"modulenotfounderror": "importerror"}
_WORD = re.compile(r"""['"`‘“]?[\w@~./\\-](?:[\w@~./\\+-]|'(?=[a-z]{1,2}\b)|:(?=[/\\\d]))*""")
_FILE_NAME = re.compile(
    r".+\.(?:py|[cm]?[jt]sx?|json|go|rs|rb|java|kt|c|cc|cpp|h|sh|txt|ya?ml|toml|lock|log|sock)"
)
_VOLATILE = re.compile(r"v?[\d.:_-]+[a-z]{0,2}|0x\w+|(?=.*\d)[0-9a-f-]{7,}|errno|localhost:\d+")
_BEFORE_CODE = ("code", "status", "http", "error")
_CLAUSE_END = re.compile(
    r"""[.;!?] |, | [(\[]|\s(?:from|in|at|on)\s(?=['"`/.~]|file|line|position)| - """
)
_CODE = re.compile(r"\b(?:ERR_[A-Z_]{4,}|E(?!RROR|LIFECYCLE|NOENT|ACCES|XIST)[A-Z]{6,})\b")
_COMMON_CODE = re.compile("addr|conn|resolve|integrity|badengine|timedout|notfound|^err_")
# The system says these of anything, so they need what they are said of.
_STOCK = re.compile(
    "no such file(?: or directory)?|permission denied|command not found|not found$|is a directory"
    "|not a directory|file exists|operation not permitted|(?:can't|cannot) (?:open|access|stat)"
)
_SHELLS = {"bash", "sh", "zsh", "eval", "line", "error", "fatal", "open", "e"}


class Word(NamedTuple):
    text: str
    """In lower case. Of a path, its last name without digits."""
    written: str
    is_path: bool
    is_quoted: bool


class Phrase(NamedTuple):
    words: list[Word]
    kind: str = ""
    """The exception's class."""
    subjects: frozenset[str] = frozenset()
    """If there are any, a quote must name one."""


class Quoting:
    """A memory's text, ready to be held against many phrases."""

    def __init__(self, text: str) -> None:
        words = _words(text)
        self._named = {word.text for word in words}
        self._line = _joined([word for word in words if not word.is_path])
        self._kinds = set(filter(None, map(_kind_of, words)))

    def quotes(self, phrase: Phrase) -> bool:
        if phrase.subjects and phrase.subjects.isdisjoint(self._named):
            return False
        if phrase.kind and self._kinds and phrase.kind not in self._kinds:
            return False
        words = phrase.words
        first_name = next((at for at, word in enumerate(words) if word.is_quoted), len(words))
        start = max(0, min(first_name, len(words) - SHORTEST_QUOTE, len(words) // 3))
        return _joined(words[start:]) in self._line


def errors_in(output: str, *, has_failed: bool) -> list[str]:
    """The last first: the ones before it are often handled, or were printed on the way.

    If no line looks like an error, a command that is known to have failed says why in its last.
    """
    lines = (
        line.strip().removeprefix("Output: ")[:_MAX_LINE_CHARACTERS]
        for line in reversed(_COLOUR.sub("", output).splitlines())
    )
    said = [line for line in dict.fromkeys(lines) if line and not _NO_ERROR.match(line)]
    errors = [line for line in said if _ERROR.search(line)]
    if len(errors) > _MOST_ERRORS:  # A compiler's first error is the cause of the others.
        errors = [*errors[: _MOST_ERRORS - 2], *errors[-2:]]
    return errors or (said[:1] if has_failed else [])


def counts_failures(output: str) -> bool:
    """A test runner's total may be all that tells, where the exit code is not known."""
    return bool(_FAILURE_COUNT.search(_COLOUR.sub("", output)))


def numbers_in(text: str) -> set[str]:
    return set(re.findall(r"\d+(?:\.\d+)*", text))


def phrases_of(error: str) -> Iterator[Phrase]:
    """Each part between colons may be quoted alone, as in `fetch failed: x509: unknown CA`."""
    every = _words(error)
    kind = next(filter(None, map(_kind_of, every)), "")
    parts = [head for part in re.split(r":\s+", error) if (head := _head(part))]
    for at, part in enumerate(parts):
        words, rest = list(part), parts[at + 1 :]
        if not rest and at and len(_plain(part)) < _SHORTEST_PHRASE:
            continue  # It ends the phrase before it.
        is_label = len(words) == 1 and rest and len(_plain(rest[0])) >= _SHORTEST_PHRASE
        if is_label or not _plain(words):
            continue
        while rest and min(len(_plain(words)), len(_plain(rest[0]))) < _SHORTEST_PHRASE:
            words += rest.pop(0)
        plain = _plain(words)[:_LONGEST_PHRASE]
        if stock := _STOCK.search(_joined(plain).rstrip()):
            said = [word for word in plain if word.text in stock[0].split()]
            if subjects := _subjects(every, said):
                yield Phrase(said, kind, subjects)
        elif len(plain) > 1:
            is_short = len(plain) <= SHORTEST_QUOTE and words[-1].is_path
            yield Phrase(plain, kind, frozenset([words[-1].text] if is_short else []))
    for code in _CODE.findall(error):
        if _COMMON_CODE.search(code.lower()):
            yield Phrase(_words(code))


def _head(part: str) -> list[Word]:
    """Its first clauses: what follows them is advice, or says where it happened."""
    words: list[Word] = []
    for clause in _CLAUSE_END.finditer(part + ". "):
        words = _words(part[: clause.start()])
        if len(_plain(words)) >= _SHORTEST_PHRASE:
            break
    return words


def _subjects(every: list[Word], said: list[Word]) -> frozenset[str]:
    others = [
        word for word in every if not (word in said or word.text in _SHELLS or _kind_of(word))
    ]
    named = [word for word in others if word.is_path or word.is_quoted]
    return frozenset(word.text for word in (named or others)[-1:])


def _words(text: str) -> list[Word]:
    words: list[Word] = []
    for found in _WORD.findall(text.replace("’", "'")):
        is_quoted = found[0] in "'\"`‘“"
        written = found[is_quoted:].rstrip(".-/\\")
        word = written.lower()
        place = re.sub(r"(?::\d+)+$", "", word)
        if "/" in word or "\\" in word[1:] or _FILE_NAME.fullmatch(place):
            name = re.sub(r"\d+", "", re.split(r"[/\\]", place)[-1])
            words.append(Word(name, written, True, is_quoted))
            continue
        before = words[-1].text if words else ""
        is_code = len(word) == 3 and before in _BEFORE_CODE
        is_value = word.isdigit() and (is_code or is_quoted or before == "assert")
        if word and (is_value or not _VOLATILE.fullmatch(word)):
            words.append(Word(word, written, False, is_quoted))
    return words


def _plain(words: list[Word]) -> list[Word]:
    return [word for word in words if not word.is_path]


def _kind_of(word: Word) -> str:
    name = word.text.rpartition(".")[2]
    return _SAME_KIND.get(name, name) if _KIND.fullmatch(name) else ""


def _joined(words: list[Word]) -> str:
    return f" {' '.join(_kind_of(word) or word.text for word in words)} "
