"""Telling which host wrote a file, and opening the sessions in it."""

import hashlib
import itertools
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ygg.errors import explain
from ygg.importers import folders, jsonstream
from ygg.importers.readers import tables
from ygg.importers.record import Row, as_object, as_text
from ygg.importers.report import Report
from ygg.importers.transcripts import hosts, opencode
from ygg.importers.transcripts.turns import Transcript, Turn
from ygg.store.sqlite import foreign
from ygg.system.files import textfiles

SUFFIXES = (".jsonl", ".jsonl.gz", ".jsonl.zst", ".json", ".db")
PLAIN = "text"
# Claude Code writes bookkeeping before the first row that has a directory.
_ROWS_BEFORE_DIRECTORY = 100
_SNIFF_BYTES = 8192
_MAX_PLAIN_LINE_CHARACTERS = 1024 * 1024
# These hosts write one JSON object. Each pattern finds the session and directory at its start.
_WHOLE_DOCUMENT = {
    "gemini": re.compile(r'\{\s*"sessionId"\s*:\s*"([^"]*)"\s*,\s*"projectHash"()'),
    opencode.HOST: re.compile(
        r'\{\s*"info"\s*:\s*\{\s*"id"\s*:\s*"(ses_\w+)"(?s:.*?)("directory"\s*:\s*"(?:[^"\\]|\\.)*")'
    ),
    "cline": re.compile(
        r'\{\s*"version"\s*:\s*\d+\s*,\s*"updated_at"[^{}]*?"sessionId"\s*:\s*"([^"]*)"()'
    ),
}
_READERS = {
    "claude": hosts.claude,
    "codex": hosts.codex,
    "copilot": hosts.copilot,
    "qwen": hosts.qwen,
    "pi": hosts.pi,
}


def sessions_in(path: Path, report: Report) -> list[Transcript]:
    """Empty if the file is not a transcript."""
    try:
        if not path.is_file():
            return []
        if tables.is_database(path):
            return opencode.sessions(path)
        if header := _header(path):
            host, session, directory = header
            turns = partial(_turns, host, path)
            return [Transcript(host, str(path), session, directory, _version(path), turns)]
    except foreign.Unreadable as error:
        report.skip(path, str(error))
    except jsonstream.DAMAGE as error:
        cause = explain(error) if isinstance(error, OSError) else "its compression is damaged"
        report.skip(path, f"it cannot be read: {cause.removeprefix(f'{path}: ')}")
    return []


def plain(path: Path) -> Transcript:
    """Any text, such as a pasted chat. Its project is that of its folder."""
    with path.open("rb") as file:  # Any edit moves positions, so it makes a new session.
        session = hashlib.file_digest(file, "sha256").hexdigest()
    return Transcript(
        PLAIN, str(path), session, str(path.parent), _version(path), partial(_paragraphs, path)
    )


def _version(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns // 1_000_000


def _header(path: Path) -> tuple[str, str, str] | None:
    """The host, the session and the directory."""
    with jsonstream.open_plain(path) as file:
        start = textfiles.well_formed(textfiles.decode(file.read(_SNIFF_BYTES)))
    for host, pattern in _WHOLE_DOCUMENT.items():
        if found := pattern.match(start.lstrip()):
            if host == "cline":
                return host, found[1], hosts.cline_directory(path)
            directory = as_text(as_object(f"{{{found[2]}}}").get("directory"))
            return host, found[1], directory or folders.gemini_directory(path.parent.parent)
    header = None
    for row in itertools.islice(_rows(path, Report()), _ROWS_BEFORE_DIRECTORY):
        if row.get("type") == "session_meta":
            about = row.object("payload")
            return "codex", about.text("id"), about.text("cwd")
        if "sessionId" in row and "projectHash" in row:
            return "gemini", row.text("sessionId"), folders.gemini_directory(path.parent.parent)
        if row.get("type") == "session.start":
            about = row.object("data")
            return "copilot", about.text("sessionId"), about.object("context").text("cwd")
        if row.get("type") == "session" and row.keys() >= {"id", "cwd", "timestamp"}:
            return "pi", row.text("id"), row.text("cwd")
        if "sessionId" in row and ("parts" in row.object("message") or "systemPayload" in row):
            return "qwen", row.text("sessionId"), row.text("cwd")
        if "sessionId" in row and "type" in row:
            # A subagent's file carries its parent's session.
            header = "claude", f"{row.text('sessionId')}/{path.name}", row.text("cwd")
            if row.get("cwd"):
                break
    return header


def _rows(path: Path, report: Report, *sections: str) -> Iterator[Row]:
    return (row for row, _ in jsonstream.rows(path, report, sections))


def _turns(host: str, path: Path, report: Report) -> Iterator[Turn]:
    if host == "gemini":
        return hosts.gemini(_rows(path, report, "messages"), _rows(path, Report(), "messages"))
    if host == opencode.HOST:
        return opencode.exported_turns(_rows(path, report, "messages"))
    if host == "cline":
        return hosts.cline(_rows(path, report, "messages"))
    return _READERS[host](_rows(path, report))


def _paragraphs(path: Path, report: Report) -> Iterator[Turn]:
    """In large blocks, so that a key or an injected frame of many lines is seen whole."""
    block: list[str] = []
    size = 0
    with jsonstream.open_plain(path) as file:
        lines = textfiles.lines_of(file, _MAX_PLAIN_LINE_CHARACTERS, textfiles.encoding_of_prose)
        for number, line in enumerate(lines, 1):
            if textfiles.UNDECODED.search(line):
                report.skip(path, f"it {textfiles.NOT_UTF8}", line=number)
                continue
            block.append(line)
            size += len(line)
            if size >= _MAX_PLAIN_LINE_CHARACTERS:
                yield Turn("User", "".join(block))
                block, size = [], 0
    yield Turn("User", "".join(block))
