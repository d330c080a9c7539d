"""The marked block in an instruction file. Every byte outside it is the user's, and stays.

Lines that are appended during a rewrite are kept. Unpaired or doubled marks are refused.
"""

import os
import re
from pathlib import Path

from ygg.errors import Refusal, YggError, explain
from ygg.system.files import textfiles, userfiles

BEGIN = "<!-- ygg:begin"
END = "<!-- ygg:end -->"
_MAX_FILE_BYTES = 16 * 1024 * 1024
_SNIFF_BYTES = 4096
_NEW_FILE_MODE = 0o666  # Less the umask, like any other file of the project.
_TRIES = 3
_LINES = re.compile(r"[^\r\n]*(?:\r\n|\r|\n|\Z)")
_LINE_END = re.compile(r"\r\n|\r|\n")
_FENCE = re.compile(r" {0,3}(`{3,}(?!.*`)|~{3,})")


class InstructionFile:
    """One reading of a file, which need not exist."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.raw = self._read()
        self.exists = self.raw is not None
        raw = self.raw or b""
        if not textfiles.is_editable(raw):
            raise Refusal(f"{path} was left alone: {textfiles.NOT_EDITABLE}")
        self.text, self._encoding = textfiles.decode_for_edit(raw)
        if "\0" in self.text[:_SNIFF_BYTES]:
            raise Refusal(f"{path} is not a text file. It was left alone")

    def has_block(self) -> bool:
        return self._span() is not None

    def with_block(self, block: str | None) -> str:
        """The file's text with this block, in its own line ends. None takes the block out."""
        text, span = self.text, self._span()
        # Where line ends are mixed, the one before the block decides.
        ends = _LINE_END.findall(text, 0, span[0] if span else len(text))
        newline: str = (ends[-1:] or _LINE_END.findall(text) or ["\n"])[0]
        if block is None:
            return _without(text, span, newline) if span else text
        block = block.replace("\n", newline)
        if span:
            return text[: span[0]] + block + text[span[1] :]
        if not text:
            return text + block + newline
        # The block ends as the file did, so that taking it out gives the old bytes back.
        if text.endswith(("\r", "\n")):
            return text + newline + block + newline
        return text + newline + newline + block

    def encoded(self, text: str) -> bytes:
        return textfiles.encode(text, self._encoding)

    def replace(self, text: str) -> bool:
        """False, with nothing written, if someone saved the file since it was read.

        Lines that were only appended do not count, and are kept.
        """
        if self.exists and not (os.access(self.path, os.W_OK) and self.path.stat().st_mode & 0o222):
            raise YggError(f"{self.path} is read-only, so it was left alone")
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            content = self.encoded(text)
            return userfiles.replace(
                self.path, self.raw, content, _NEW_FILE_MODE, keep_appended=True
            )
        except userfiles.InUse as error:
            raise BeingWritten(f"{self.path} was not written: {error.strerror}") from None
        except OSError as error:
            raise YggError(f"{self.path} was not written: {error.strerror}") from None

    def _read(self) -> bytes | None:
        try:
            if not self.path.exists():
                return None
            if not self.path.is_file() or self.path.stat().st_size > _MAX_FILE_BYTES:
                raise Refusal(f"{self.path} is no instruction file. Name one, like AGENTS.md")
            return self.path.read_bytes()
        except OSError as error:
            raise YggError(f"cannot read {explain(error)}") from None

    def _span(self) -> tuple[int, int] | None:
        marks = _marks(self.text)
        if not marks:
            return None
        if [mark for mark, _ in marks] != [BEGIN, END]:
            lines = ", ".join(str(len(_LINE_END.findall(self.text, 0, at)) + 1) for _, at in marks)
            raise Refusal(
                f"{self.path} should have one `{BEGIN}` and then one `{END}`, and was left alone. "
                f"Mend or remove the marks on line {lines}"
            )
        return marks[0][1], marks[1][1] + len(END)


class BeingWritten(YggError):
    """Another program is at the file, so a later try may succeed."""


def put_block(path: Path, block: str | None, *, only_existing: bool = False) -> str:
    """What happened: created, updated, removed, unchanged or, with no block there, absent."""
    for _ in range(_TRIES):
        file = InstructionFile(path)
        if (only_existing or block is None) and not file.has_block():
            return "absent"
        text = file.with_block(block)
        if text == file.text:
            return "unchanged"
        if file.replace(text):
            return "removed" if block is None else "updated" if file.exists else "created"
    raise BeingWritten(f"another program keeps writing {path}, so it was left alone. Try again")


def _marks(text: str) -> list[tuple[str, int]]:
    """A mark starts its line. One in a closed code fence is the user's example."""
    marks: list[tuple[str, int]] = []
    fence, before_fence = "", 0
    for found in _LINES.finditer(text):
        line = found[0]
        if mark := next((each for each in (BEGIN, END) if line.lstrip().startswith(each)), None):
            marks.append((mark, found.start() + found[0].index(mark)))
        elif (run := _FENCE.match(line)) and not fence:
            fence, before_fence = run[1], len(marks)
        elif run and run[1].startswith(fence) and not line[run.end() :].strip():
            fence = ""
            del marks[before_fence:]
    return marks


def _without(text: str, span: tuple[int, int], newline: str) -> str:
    before, after = text[: span[0]], text[span[1] :]
    if not after:
        return before.removesuffix(2 * newline)
    if after == newline and before.endswith(2 * newline):
        before = before.removesuffix(newline)
    return before + after.removeprefix(newline)
