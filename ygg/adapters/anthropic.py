"""Anthropic's memory tool, with each file a memory whose subject is its path.

A folder is only a part of its files' paths. Successes are worded as in the SDK.
"""

import posixpath
import re
import time
from collections import Counter
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from anthropic.lib.tools import ToolError
from anthropic.tools.memory import BetaAbstractMemoryTool, BetaAsyncAbstractMemoryTool
from anthropic.types import beta
from anyio.to_thread import run_sync

from ygg.adapters.keys import Keys
from ygg.client import Client
from ygg.domain.limits import MAX_EXACT_SUBJECT_CHARACTERS
from ygg.domain.memory import MEMORY_FILE
from ygg.domain.shapes import Keyed, KeyWrite
from ygg.errors import Refusal, YggError

_ROOT = "/memories"
# In a listing, these could pass one name off as several.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")
# As in the SDK's own version. Each level costs a look-up.
_MOST_LEVELS = 128
_LISTED_LEVELS, _LINES_AROUND, _MOST_NAMED_LINES = 2, 2, 20
# An edit is tried again whenever another writer came first, so someone always gets on.
_EDIT_PATIENCE_S = 60
_OPTIONAL = ("view_range",)
_KINDS = {"insert_line": int, "view_range": list}

_Method = TypeVar("_Method", bound=Callable[..., str])


def _tool_method(method: _Method) -> _Method:
    """The SDK checks no argument, and shows the model a `ToolError` as a failed call."""

    @wraps(method)
    def run(self: object, *commands: Any, **named: Any) -> str:
        try:
            for command in (*commands, *named.values()):
                _check(command)
            return method(self, *commands, **named)
        except YggError as error:
            raise ToolError(str(error)) from None

    return cast(_Method, run)


def _check(command: Any) -> None:
    for name in type(command).model_fields:
        value, kind = getattr(command, name, None), _KINDS.get(name, str)
        if type(value) is not kind and not (value is None and name in _OPTIONAL):
            raise Refusal(f"`{name}` is missing, or is no {kind.__name__}")


class YggMemoryTool(BetaAbstractMemoryTool):
    """`project` defaults to that of the current folder. `client` chooses another home or owner."""

    def __init__(
        self,
        project: str | None = None,
        *,
        client: Client | None = None,
        cache_control: beta.BetaCacheControlEphemeralParam | None = None,
    ) -> None:
        super().__init__(cache_control=cache_control)
        self._keys = Keys(project, client, "anthropic", MEMORY_FILE)

    @_tool_method
    def view(self, command: beta.BetaMemoryTool20250818ViewCommand) -> str:
        path = _inside(command.path)
        if file := self._keys.get(path):
            span = command.view_range or [1, -1]
            if [type(each) for each in span] != [int, int]:
                raise Refusal("`view_range` takes two line numbers, and -1 for the last line")
            lines = _numbered(file["text"], span[0], None if span[1] == -1 else span[1])
            return f"Here's the content of {command.path} with line numbers:\n{lines}"
        files = self._keys.under(path, with_text=False)
        if not files and path != _ROOT:
            raise _missing(command.path)
        return "\n".join(
            [
                f"Here're the files and directories up to {_LISTED_LEVELS} levels deep in "
                f"{command.path}, excluding hidden items:",
                f"{_size(sum(each['size'] for each in files))}\t{command.path}",
                *_listing(path, files),
            ]
        )

    @_tool_method
    def create(self, command: beta.BetaMemoryTool20250818CreateCommand) -> str:
        path = self._free(command.path)
        if not self._keys.write([{"key": path, "text": command.file_text, "base": ""}]):
            raise _taken(command.path)
        return f"File created successfully at: {command.path}"

    @_tool_method
    def str_replace(self, command: beta.BetaMemoryTool20250818StrReplaceCommand) -> str:
        old = command.old_str

        def replaced(text: str) -> str:
            if text.count(old) != 1:
                raise Refusal(f"No replacement was performed: {_why_not(text, old, command.path)}")
            return text.replace(old, command.new_str)

        before, after = self._edit(command.path, replaced)
        line = _line_at(before, before.index(old))
        return (
            "The memory file has been edited. Here is the snippet showing the change "
            f"(with line numbers):\n{_numbered(after, line - _LINES_AROUND, line + _LINES_AROUND)}"
        )

    @_tool_method
    def insert(self, command: beta.BetaMemoryTool20250818InsertCommand) -> str:
        def inserted(text: str) -> str:
            lines, at = text.removesuffix("\n").split("\n") if text else [], command.insert_line
            if not 0 <= at <= len(lines):
                raise Refusal(f"`insert_line` is {at}, but must be from 0 to {len(lines)}")
            joined = "\n".join([*lines[:at], command.insert_text.rstrip("\n"), *lines[at:]])
            return joined.removesuffix("\n") + "\n"

        self._edit(command.path, inserted)
        return f"The file {command.path} has been edited."

    @_tool_method
    def delete(self, command: beta.BetaMemoryTool20250818DeleteCommand) -> str:
        self._keys.write([{"key": path} for path in self._files_at(command.path)])
        return f"Successfully deleted {command.path}"

    @_tool_method
    def rename(self, command: beta.BetaMemoryTool20250818RenameCommand) -> str:
        paths = self._files_at(command.old_path)
        old, new = _inside(command.old_path), self._free(command.new_path)
        if new.startswith(f"{old}/"):
            raise Refusal(f"{command.old_path} cannot be moved into itself")
        writes: list[KeyWrite] = [{"key": each, "to": new + each[len(old) :]} for each in paths]
        if not self._keys.write(writes):
            raise Refusal("Nothing was renamed: another writer has just changed one of these paths")
        return f"Successfully renamed {command.old_path} to {command.new_path}"

    @_tool_method
    def clear_all_memory(self) -> str:
        """Archives the project's files, and none of its other memories."""
        self._keys.write([{"key": f["key"]} for f in self._keys.under(_ROOT, with_text=False)])
        return "All memory cleared"

    def _edit(self, given: str, change: Callable[[str], str]) -> tuple[str, str]:
        """The text before and after. It is written only over the very text that was read."""
        path, deadline = _inside(given), time.monotonic() + _EDIT_PATIENCE_S
        while time.monotonic() < deadline:
            if not (file := self._keys.get(path)):
                raise Refusal(f"There is no file {given}")
            text = change(file["text"])
            if self._keys.write([{"key": path, "text": text, "base": file["change"]}]):
                return file["text"], text
        raise YggError(f"Nothing was changed: other writers keep changing {given}. Try again")

    def _files_at(self, given: str) -> list[str]:
        """The file, or all that are in the folder."""
        if (path := _inside(given)) == _ROOT:
            raise Refusal(f"{_ROOT} itself cannot be deleted or renamed")
        found = [self._keys.get(path), *self._keys.under(path, with_text=False)]
        if not any(found):
            raise _missing(given)
        return [each["key"] for each in found if each]

    def _free(self, given: str) -> str:
        """The path, if nothing is there and no file stands where it needs a folder."""
        path = above = _inside(given)
        if path == _ROOT or self._keys.get(path) or self._keys.under(path, limit=1):
            raise _taken(given)
        while (above := posixpath.dirname(above)) != _ROOT:
            if self._keys.get(above):
                raise Refusal(f"{above} is a file, not a directory")
        return path


class YggAsyncMemoryTool(BetaAsyncAbstractMemoryTool):
    """`YggMemoryTool` for `AsyncAnthropic`. Each command runs in a thread."""

    def __init__(
        self,
        project: str | None = None,
        *,
        client: Client | None = None,
        cache_control: beta.BetaCacheControlEphemeralParam | None = None,
    ) -> None:
        super().__init__(cache_control=cache_control)
        self._tool = YggMemoryTool(project, client=client)

    async def view(self, command: beta.BetaMemoryTool20250818ViewCommand) -> str:
        return await run_sync(self._tool.view, command)

    async def create(self, command: beta.BetaMemoryTool20250818CreateCommand) -> str:
        return await run_sync(self._tool.create, command)

    async def str_replace(self, command: beta.BetaMemoryTool20250818StrReplaceCommand) -> str:
        return await run_sync(self._tool.str_replace, command)

    async def insert(self, command: beta.BetaMemoryTool20250818InsertCommand) -> str:
        return await run_sync(self._tool.insert, command)

    async def delete(self, command: beta.BetaMemoryTool20250818DeleteCommand) -> str:
        return await run_sync(self._tool.delete, command)

    async def rename(self, command: beta.BetaMemoryTool20250818RenameCommand) -> str:
        return await run_sync(self._tool.rename, command)

    async def clear_all_memory(self) -> str:
        return await run_sync(self._tool.clear_all_memory)


def _inside(given: str) -> str:
    """The path without `.`, `..` and spare slashes."""
    if len(given) > MAX_EXACT_SUBJECT_CHARACTERS or given.count("/") > _MOST_LEVELS:
        raise Refusal(
            f"A path has at most {MAX_EXACT_SUBJECT_CHARACTERS} characters "
            f"and {_MOST_LEVELS} levels"
        )
    if _CONTROL.search(given):
        raise Refusal("A path must not hold a control character")
    rest = posixpath.normpath(given.removeprefix(_ROOT).lstrip("/"))
    if not f"{given}/".startswith(f"{_ROOT}/") or rest.partition("/")[0] == "..":
        raise Refusal(f"The path {given} is outside {_ROOT}")
    return _ROOT if rest == "." else f"{_ROOT}/{rest}"


def _missing(path: str) -> Refusal:
    return Refusal(f"The path {path} does not exist")


def _taken(path: str) -> Refusal:
    return Refusal(f"{path} already exists. Edit it, or delete it first")


def _why_not(text: str, old: str, path: str) -> str:
    if old not in text:
        return f"`old_str` did not appear verbatim in {path}"
    starts = [found.start() for found in re.finditer(re.escape(old), text)][:_MOST_NAMED_LINES]
    lines = ", ".join(str(_line_at(text, start)) for start in starts)
    return f"`old_str` must be unique, and occurs in lines {lines}"


def _line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def _numbered(text: str, first: int, last: int | None) -> str:
    lines = list(enumerate(text.split("\n"), 1))[max(first, 1) - 1 : last]
    return "\n".join(f"{number:6}\t{line}" for number, line in lines)


def _listing(folder: str, files: list[Keyed]) -> list[str]:
    """A folder has the size of all that is in it."""
    sizes = Counter[tuple[tuple[str, ...], str]]()
    for file in files:
        names = tuple(file["key"].removeprefix(f"{folder}/").split("/"))
        for depth, name in enumerate(names[:_LISTED_LEVELS], 1):
            if name.startswith("."):
                break
            sizes[names[:depth], "/" if depth < len(names) else ""] += file["size"]
    return [
        f"{_size(size)}\t{folder}/{'/'.join(names)}{ending}"
        for (names, ending), size in sorted(sizes.items())
    ]


def _size(count: int) -> str:
    power = sum(count >= 1024**each for each in (1, 2, 3))
    amount = count / 1024**power
    return f"{amount:.{0 if amount.is_integer() else 1}f}{'BKMG'[power]}"
