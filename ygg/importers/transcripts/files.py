"""Finding transcripts, and telling which host wrote each. No conversation is read here."""

import hashlib
import itertools
import re
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from ygg.errors import YggError
from ygg.importers import folders, jsonstream
from ygg.importers.readers import markdown, tables
from ygg.importers.record import Row, as_object
from ygg.importers.report import Report
from ygg.importers.transcripts import claude, codex, hosts, opencode
from ygg.importers.transcripts.events import PLAIN, Event, Is, Transcript, rows, why_unreadable
from ygg.store.sqlite import foreign
from ygg.system import environment
from ygg.system.files import textfiles
from ygg.system.places import claude_folders

SUFFIXES = (".jsonl", ".jsonl.gz", ".jsonl.zst", ".json", ".db")
_READERS = {
    "claude": claude.events,
    "codex": codex.events,
    "gemini": hosts.gemini,
    opencode.HOST: opencode.exported,
    "copilot": hosts.copilot,
    "qwen": hosts.qwen,
    "pi": hosts.pi,
    "cline": hosts.cline,
}
HOSTS = (*_READERS, "kilo")
# The variable that names a host's folder, the usual folder, and where in it the transcripts are.
_FOLDERS = {
    "codex": ("CODEX_HOME", ".codex", *codex.FOLDERS),
    "gemini": ("GEMINI_CLI_HOME", "", ".gemini/tmp/*/chats"),
    "copilot": ("COPILOT_HOME", ".copilot", "session-state/*/events.jsonl"),
    "qwen": ("QWEN_HOME", ".qwen", "projects/*/chats", "projects/*/subagents"),
    "pi": ("PI_CODING_AGENT_DIR", ".pi/agent", "sessions"),
    "cline": ("CLINE_DIR", ".cline", "data/sessions/*/*.messages.json"),
}
VARIABLES = ("CLAUDE_CONFIG_DIR", "XDG_DATA_HOME", *(each[0] for each in _FOLDERS.values()))
# Claude Code writes bookkeeping before the first row that has a directory.
_ROWS_BEFORE_DIRECTORY = 100
_SNIFF_BYTES = 8192
_ID_START = 8
_MAX_PLAIN_LINE_CHARACTERS = 1024 * 1024
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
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


def on_this_machine(report: Report, of_hosts: Iterable[str] = HOSTS) -> list[Transcript]:
    return under([path for host in of_hosts for path in _kept_by(host)], report)


def of_session(host: str, session: str) -> list[Transcript]:
    """Without opening the other files: every host puts the start of the id in its file's path."""
    report = Report()
    paths = (p for each in _kept_by(host) for p in markdown.files_under(each, report, SUFFIXES))
    likely = [path for path in paths if path.suffix == ".db" or session[:_ID_START] in str(path)]
    return [each for each in under(likely, report) if each.session == session]


def count_by_name() -> int:
    """About how many conversations this machine has, without opening a transcript.

    Some hosts' subagents have files like any other, and are counted too.
    """
    count, report = 0, Report()
    for host, place in ((key, each) for key in HOSTS for each in _kept_by(key)):
        for path in markdown.files_under(place, report, SUFFIXES) if place.exists() else ():
            if path.suffix == ".db":  # Only its list of sessions is read.
                count += sum(not each.parent for each in sessions_in(path, report))
            elif ".jsonl" in path.suffixes or host in ("gemini", "cline"):
                is_nested = "subagents" in path.parts or path.parent.parent.name == "chats"
                count += not (is_nested or path.name.startswith("agent-"))
    return count


def under(places: Iterable[Path], report: Report) -> list[Transcript]:
    """The conversations in these files and folders, newest first, each with its subagents.

    Where a session has several copies, only the newest is kept.
    """
    every = [
        each
        for place in places
        for path in (markdown.files_under(place, report, SUFFIXES) if place.is_dir() else [place])
        for each in sessions_in(path, report)
    ]
    newest: dict[tuple[str, str], Transcript] = {}
    for each in sorted(every, key=lambda each: each.stamp[1], reverse=True):
        newest.setdefault((each.host, each.key), each)
    by_session = {(each.host, each.session): each for each in reversed(newest.values())}
    families: dict[Transcript, list[Transcript]] = {}
    for each in sorted(newest.values(), key=lambda each: each.key):
        line = [each]
        while line[-1].parent and (above := by_session.get((each.host, line[-1].parent))):
            if above in line:
                break
            line.append(above)
        families.setdefault(line[-1], []).extend([each] if line[1:] else [])
    found = [head._replace(subagents=tuple(others)) for head, others in families.items()]
    return sorted(found, key=lambda each: each.version[1], reverse=True)


def of_hook(host: str, session: str | None, file: str | None) -> Transcript:
    """What a hook's event names: a file, or else a session in the host's database.

    If there is none, the error says why. It is for a log, so it names no project's folder.
    """
    report = Report()
    if file:
        if found := sessions_in(path := Path(file), report):
            family = under([path, *_maybe_subagents(found[0])], Report())
            found = [each for each in family if each.file == found[0].file] or found
        cause = "it is in no format that ygg knows" if path.exists() else "its file does not exist"
    else:
        paths, name = _kept_by(host), f"{host}/{host}*.db"
        found = [
            each
            for each in under(paths, report)
            if any(part.session == session for part in (each, *each.subagents))
        ]
        cause = f"{name} does not have this conversation"
        cause = cause if paths else f"there is no {name} in the XDG data folder"
    if not found:
        raise YggError(f"no transcript: {report.first_reason() or cause}")
    return found[0]


def sessions_in(path: Path, report: Report) -> list[Transcript]:
    """Without their subagents. Empty if the file is not a transcript."""
    try:
        if not path.is_file():
            return []
        if tables.is_database(path):
            return opencode.sessions(path)
        if header := _header(path):
            host, session, directory, parent = header
            events = partial(_READERS[host], path)
            return [Transcript(host, str(path), session, directory, _stamp(path), events, parent)]
    except foreign.Unreadable as error:
        report.skip(path, str(error))
    except jsonstream.DAMAGE as error:
        report.skip(path, why_unreadable(path, error))
    return []


def plain(path: Path) -> Transcript:
    """Any text, such as a pasted chat. Its project is that of its folder."""
    with path.open("rb") as file:  # Any edit moves positions, so it makes a new session.
        session = hashlib.file_digest(file, "sha256").hexdigest()
    return Transcript(
        PLAIN, str(path), session, str(path.parent), _stamp(path), partial(_paragraphs, path)
    )


def _kept_by(host: str) -> list[Path]:
    def within(variable: str, usual: str, *patterns: str) -> list[Path]:
        folder = environment.folder(variable, Path.home() / usual)
        return sorted(path for pattern in patterns for path in folder.glob(pattern))

    if host == "claude":
        return [claude_folders.home() / "projects"]
    return within(*_FOLDERS.get(host, ("XDG_DATA_HOME", ".local/share", f"{host}/{host}*.db")))


def _maybe_subagents(transcript: Transcript) -> list[Path]:
    path, session = Path(transcript.file), Path(transcript.session).name
    if transcript.host == "codex":  # A rollout's name starts with the time at which it began.
        return [each for each in codex.neighbours(path, "rollout-*") if each.name > path.name]
    return {
        "claude": [path.with_suffix("") / "subagents", *path.parent.glob("agent-*.jsonl")],
        "gemini": [path.parent / session],
        "qwen": [path.parent.parent / "subagents" / session],
    }.get(transcript.host, [])


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns // 1_000_000


def _header(path: Path) -> tuple[str, str, str, str] | None:
    """The host, the session, the directory, and a subagent's parent."""
    with jsonstream.open_plain(path) as file:
        start = textfiles.well_formed(textfiles.decode(file.read(_SNIFF_BYTES)))
    for host, pattern in _WHOLE_DOCUMENT.items():
        if found := pattern.match(start.lstrip()):
            if host == "gemini":
                return _gemini_header(path, found[1])
            about = as_object(f"{{{found[2]}}}")
            if host == "cline":  # A file beside it names the directory.
                beside = path.with_name(path.name.replace(".messages.", "."))
                about = next(rows(beside, Report()), about)
            return host, found[1], about.text("directory", "cwd"), ""
    header = None
    for row in itertools.islice(rows(path, Report()), _ROWS_BEFORE_DIRECTORY):
        if row.get("type") == "session_meta":
            about = row.object("payload")
            return "codex", about.text("id"), about.text("cwd"), codex.parent_of(about)
        if "sessionId" in row and "projectHash" in row:
            return _gemini_header(path, row.text("sessionId"))
        if row.get("type") == "session.start":
            about = row.object("data")
            return "copilot", about.text("sessionId"), about.object("context").text("cwd"), ""
        if row.get("type") == "session" and row.keys() >= {"id", "cwd", "timestamp"}:
            return "pi", row.text("id"), row.text("cwd"), ""
        if "sessionId" in row and "type" in row:
            header = _claude_or_qwen_header(path, row)
            if row.get("cwd"):
                break
    return header


def _gemini_header(path: Path, session: str) -> tuple[str, str, str, str]:
    """A subagent's file is in a folder that is named for its parent."""
    is_nested = path.parent.parent.name == "chats"
    project = path.parent.parent.parent if is_nested else path.parent.parent
    return "gemini", session, folders.gemini_directory(project), path.parent.name * is_nested


def _claude_or_qwen_header(path: Path, row: Row) -> tuple[str, str, str, str]:
    host = "qwen" if "parts" in row.object("message") or "systemPayload" in row else "claude"
    session = row.text("sessionId")
    if row.get("isSidechain") or {session, "subagents"} <= {*path.parts}:  # The id is its parent's.
        return host, f"{session}/{path.name}", row.text("cwd"), session
    # A fork may start with rows that were copied with their old id.
    named = _UUID.match(path.name)
    return host, named[0] if named else session, row.text("cwd"), ""


def _paragraphs(path: Path, report: Report) -> Iterator[Event]:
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
                yield Event(Is.PROMPT, "".join(block))
                block, size = [], 0
    yield Event(Is.PROMPT, "".join(block))
