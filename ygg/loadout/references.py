"""The lines of a MEMORY.md that name topic files."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from ygg.loadout.document import Document, plain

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
    line: int
    """From 1."""
    name: str
    description: str
    target: str
    file: Path | None
    """None if it is not there."""
    in_passing: bool = False
    """A link inside a sentence, which counts only if no line lists the file."""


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
