"""JSON with comments and trailing commas, edited in place: what did not change keeps its bytes."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from ygg.errors import Refusal
from ygg.system.files import textfiles

_STRING = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*.*?\*/)", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|[\[{{]\s*,|(,)(?=\s*[\]}}])")
_SPACE = re.compile(r"\s*")
_INDENT = re.compile(r"[ \t]*")
_FIRST_INDENT = re.compile(r'^([ \t]+)"', re.MULTILINE)


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


_DECODER = json.JSONDecoder(parse_constant=_refuse_constant)


class _Member(NamedTuple):
    key: str | None
    start: int
    value_start: int
    end: int


def parse(text: str) -> Any:
    """A file with nothing but comments is an empty object. Raises ValueError."""
    with suppress(ValueError):
        return _DECODER.decode(text)
    bare = _blank(_TRAILING_COMMA, _blank(_COMMENT, text))
    return _DECODER.decode(bare) if bare.strip() else {}


def setting(path: Path, key: str) -> str:
    """A text in another program's settings, or else an empty one.

    A file that cannot be parsed is refused, unless it never mentions the key.
    """
    try:
        text = textfiles.decode(path.read_bytes()) if path.is_file() else ""
        settings = parse(text) if key in text else {}
    except OSError:  # Then its program cannot read it either.
        return ""
    except (ValueError, RecursionError) as error:
        raise Refusal(f"{key} in {path} cannot be read: {error}. Fix that file") from None
    value = settings.get(key) if isinstance(settings, dict) else None
    return value if isinstance(value, str) else ""


def rewrite(text: str, wanted: dict[str, Any]) -> str:
    """The text with the fewest edits that make it hold `wanted`."""
    newline = "\r\n" if "\r\n" in text else "\n"
    if not _Editor(text, newline).bare.strip():
        text = (text.rstrip() + newline if text.strip() else "") + "{}" + newline
    while True:
        editor = _Editor(text, newline)
        found = _DECODER.decode(editor.bare)
        if found == wanted:
            return text
        text = editor.first_edit(editor.skip(0), found, wanted)


def _blank(pattern: re.Pattern[str], text: str) -> str:
    """Spaces in place of the pattern's group, so that offsets and line numbers stay."""
    return pattern.sub(lambda hit: re.sub(r"[^\r\n]", " ", hit[1]) if hit[1] else hit[0], text)


class _Editor:
    def __init__(self, text: str, newline: str) -> None:
        self.text, self.newline = text, newline
        self.uncommented = self.bare = text
        try:
            # Claude Code's file can be megabytes of plain JSON, and blanking is the slow part.
            _DECODER.decode(text)
        except ValueError:
            self.uncommented = _blank(_COMMENT, text)
            self.bare = _blank(_TRAILING_COMMA, self.uncommented)
        self.step = found[1] if (found := _FIRST_INDENT.search(self.uncommented)) else "  "

    def skip(self, position: int) -> int:
        return _end_of(_SPACE, self.uncommented, position)

    def first_edit(self, start: int, old: Any, new: Any) -> str:
        if isinstance(old, dict) and isinstance(new, dict):
            members, close = self._members(start)
            # Of two members with one key, the later counts.
            for member in reversed(members):
                if member.key not in new:
                    return self._remove(start, members, member, close)
                if old[member.key] != new[member.key]:
                    return self.first_edit(member.value_start, old[member.key], new[member.key])
            key = next(key for key in new if key not in old)
            return self._append(start, members, close, f"{json.dumps(key)}: ", new[key])
        if isinstance(old, list) and isinstance(new, list):
            members, close = self._members(start)
            pairs = enumerate(zip(old, new, strict=False))
            at = next((at for at, (a, b) in pairs if a != b), min(len(old), len(new)))
            if at == len(old):
                return self._append(start, members, close, "", new[at])
            if len(old) > len(new) and (at == len(new) or new[at] in old[at + 1 :]):
                return self._remove(start, members, members[at], close)
            return self.first_edit(members[at].start, old[at], new[at])
        end = _DECODER.raw_decode(self.bare, start)[1]
        kept = self._comments(start, end)
        return self.text[:start] + kept + json.dumps(new, ensure_ascii=False) + self.text[end:]

    def _members(self, start: int) -> tuple[list[_Member], int]:
        """Of the object or array that opens at `start`, and where it closes."""
        members, position = [], self.skip(start + 1)
        while self.bare[position] not in "]}":
            key, value_start = None, position
            if self.bare[start] == "{":
                key, after_key = _DECODER.raw_decode(self.bare, position)
                value_start = self.skip(self.skip(after_key) + 1)
            end = _DECODER.raw_decode(self.bare, value_start)[1]
            members.append(_Member(key, position, value_start, end))
            comma = self._comma_after(end)
            position = self.skip(end if comma is None else comma + 1)
        return members, position

    def _comma_after(self, end: int) -> int | None:
        return found if self.uncommented[found := self.skip(end)] == "," else None

    def _append(
        self, start: int, members: list[_Member], close: int, label: str, value: Any
    ) -> str:
        text = self.text
        last = len(text[:close].rstrip())
        outer, on_one_line = self._indent_at(start), "\n" not in text[start:close]
        if members and on_one_line:
            added = " " + label + json.dumps(value, ensure_ascii=False)
        else:
            own_line = members and "\n" in text[start : members[-1].start]
            indent = self._indent_at(members[-1].start) if own_line else outer + self.step
            lines = (label + json.dumps(value, ensure_ascii=False, indent=self.step)).split("\n")
            added = "".join(self.newline + indent + line for line in lines)
            if on_one_line:
                return text[:last] + added + self.newline + outer + text[close:]
        if not members:
            return text[:last] + added + text[last:]
        end = members[-1].end
        if self._comma_after(end) is not None:
            return text[:last] + added + "," + text[last:]
        return text[:end] + "," + text[end:last] + added + text[last:]

    def _remove(self, start: int, members: list[_Member], member: _Member, close: int) -> str:
        text, comma = self.text, self._comma_after(member.end)
        end = member.end if comma is None else comma + 1
        kept = self._comments(member.start, end)
        head, tail = text[: member.start], text[end:]
        if comma is None and len(members) > 1:
            before = self.skip(members[-2].end)
            head = head[:before] + head[before + 1 :]
        if len(members) == 1 and not (
            text[start + 1 : member.start].strip() or kept or text[end:close].strip()
        ):
            return text[: start + 1] + text[close:]
        if not kept:
            ends_line = tail.lstrip(" \t").startswith(("\n", "\r"))
            head = head.rstrip() if ends_line else head.rstrip(" \t")
        return head + kept + tail

    def _comments(self, start: int, end: int) -> str:
        """A person's comments outlive the entry that they stood in."""
        found = (hit[1] for hit in _COMMENT.finditer(self.text, start, end))
        return "".join(each + self.newline + self._indent_at(start) for each in found if each)

    def _indent_at(self, position: int) -> str:
        line = self.text.rfind("\n", 0, position) + 1
        return self.text[line : _end_of(_INDENT, self.text, line)]


def _end_of(pattern: re.Pattern[str], text: str, position: int) -> int:
    return found.end() if (found := pattern.match(text, position)) else position
