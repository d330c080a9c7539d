"""Telling a source's format from its content, and importing it."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from ygg.errors import Refusal
from ygg.importers import folders, following, jsonstream, own_output, pipeline
from ygg.importers.drafts import ImportJob
from ygg.importers.readers import (
    auto_memory,
    claude_mem,
    engram,
    instructions,
    jsonl,
    markdown,
    mcp_servers,
    mem0,
    tables,
    yggdrasil,
)
from ygg.importers.record import Item
from ygg.importers.report import Progress, Report
from ygg.importers.transcripts import opencode
from ygg.store.context import Context
from ygg.store.sqlite import foreign
from ygg.system.files import textfiles

Reader = Callable[[Path, Report], Iterator[Item]]

NOTES = "notes"
READERS: dict[str, Reader] = {
    "jsonl": jsonl.read,
    "yggdrasil": yggdrasil.read,
    "mcp-memory": mcp_servers.read_graph,
    "basic-memory": markdown.read_basic_memory,
    "obsidian": markdown.read_obsidian,
    "claude-auto-memory": auto_memory.read,
    "cursor": instructions.read_cursor,
    "claude-mem": claude_mem.read,
    "engram": engram.read,
    "mem0": mem0.read,
    "openmemory": mem0.read_openmemory,
    "mcp-memory-service": mcp_servers.read_service,
}
_FAMILIES = dict.fromkeys(("basic-memory", "obsidian", "claude-auto-memory"), NOTES)
_CONFIDENCE = 0.7
_SNIFF_BYTES = 256 * 1024
_STRAY_LINES = 10
_KEY = re.compile(r'(?<!\\)"([$\w]+)"\s*:')
# A format, and the JSON keys that the start of a file must all hold. The first match wins.
_JSON_SIGNS = (
    ("mcp-memory", "entityType"),
    ("mcp-memory", "relationType"),
    ("mcp-memory", "entities relations"),
    ("mcp-memory-service", "export_metadata"),
    ("claude-mem", "exportedAt observations"),
    ("claude-mem", "narrative facts"),
    ("engram", "sessions exported_at"),
    ("engram", "sessions observations"),
    ("engram", "sync_id session_id"),
    ("openmemory", "user apps categories"),
    ("openmemory", "content state app"),
    ("transcript", "sessionId"),
    ("transcript", "timestamp payload"),
    ("transcript", "info messages parts"),
    ("jsonl", "content memory namespace"),
    ("mcp-memory-service", "content content_hash memory_type"),
    ("mem0", "memory"),
    ("mem0", "results"),
    ("mcp-memory", "name observations"),
    ("jsonl", "content"),
)
_JSONL_START = re.compile(r'\{\s*"(?:content|project|tags|source)"\s*:')
_FILES_IN_FOLDERS = {
    **dict.fromkeys(yggdrasil.DATABASES, "yggdrasil"),
    claude_mem.DATABASE: "claude-mem",
    engram.DATABASE: "engram",
    mcp_servers.SERVICE_DATABASE: "mcp-memory-service",
    mem0.ZIP_MEMBERS[0]: "openmemory",
    "memory.jsonl": "mcp-memory",
}


def load(
    context: Context, kind: str, path: Path, project: str, progress: Progress, **options: Any
) -> Report:
    """`options` are an ImportJob's `dry_run`, `revive` and `allow_secret`."""
    report = Report()
    job = ImportJob(
        family=_FAMILIES.get(kind, kind),
        source=f"import:{kind}",
        project=project,
        is_project_chosen=project != folders.UNNAMED,
        origin=origin_of(path),
        time=path.stat().st_mtime,
        **options,
    )
    if kind not in ("jsonl", "yggdrasil"):  # These bring their own labels.
        job = replace(job, tags=("imported", kind), confidence=_CONFIDENCE)
    pipeline.load(context, job, READERS[kind](path, report), report, progress)
    if job.family in (NOTES, "cursor"):
        following.follow(context, report, [path], dry_run=job.dry_run)
    return report


def origin_of(path: Path) -> str:
    """A note has the same origin whether it is imported alone or with its folder."""
    is_note = path.suffix.lower() in markdown.SUFFIXES and path.is_file()
    root = (markdown.vault_of(path) if is_note or path.is_dir() else None) or path
    root = root.parent if is_note and root == path else root
    return folders.real_name(root)


def detect(path: Path, name: str | None = None) -> str:
    """`ygg`, `transcript`, or the name of a reader."""
    if kind := _of_folder(path) if path.is_dir() else _of_file(path):
        return kind
    raise Refusal(
        f"{name or path} is in no format that ygg recognises. Name one with --from; "
        '`ygg import --help` lists them. Plain JSON Lines have their text under "content"'
    )


def _of_folder(folder: Path) -> str | None:
    if (folder / markdown.VAULT_MARK).is_dir():
        return "obsidian"
    for name, kind in _FILES_IN_FOLDERS.items():
        if (folder / name).is_file():
            return kind
    if yggdrasil.is_git_layout(folder):
        return "yggdrasil"
    found = auto_memory.memory_folders(folder)
    if any(each == folder / "memory" and _has_other_notes(folder) for each in found):
        found = []
    if any(map(auto_memory.is_in_use, found)):
        return "claude-auto-memory"
    if instructions.holds_cursor_rules(folder):
        return "cursor"
    if engram.sync_folder(folder):
        return "engram"
    if next(markdown.files_under(folder, Report()), None):
        return "obsidian" if markdown.vault_of(folder) else "basic-memory"
    return None


def _has_other_notes(folder: Path) -> bool:
    files = markdown.files_under(folder, Report())
    return any(not file.is_relative_to(folder / "memory") for file in files)


def _of_file(path: Path) -> str | None:
    if tables.is_database(path):
        return _of_database(path)
    if instructions.holds_cursor_rules(path):
        return "cursor"
    start = jsonstream.start_of(path, _SNIFF_BYTES)
    if re.match(rb"# v\d git bundle\n", start):
        raise Refusal("that is a git bundle. `ygg sync --bundle FILE` reads one of ygg's")
    if start.startswith(mem0.ZIP_MAGIC):
        return "openmemory"
    text = textfiles.well_formed(textfiles.decode(start)).lstrip()
    if not text or re.fullmatch(r"\[\s*\]\s*", text):
        return "jsonl"
    is_named_note = path.suffix.lower() in (*markdown.SUFFIXES, ".txt")
    # A backup that passed through a chat or a terminal may have gained some lines at its start.
    if any(map(own_output.is_backup, text.split("\n")[: 1 if is_named_note else _STRAY_LINES])):
        return "ygg"
    if mem0.BLOCK.search(text[:1024]) and "\ncategories:" in text:
        return "mem0"
    # In a damaged file, JSON may start on any line. In a note, later JSON is only a quotation.
    looks = re.match if is_named_note else re.search
    if looks(r'(?m)^\[?\s*\{\s*"', text) and (kind := _of_json(text)):
        return kind
    if not is_named_note and ("\x00" in text or not text.startswith(("---\n", "# "))):
        return None
    if path.name == auto_memory.INDEX:
        return "claude-auto-memory"
    return "obsidian" if markdown.vault_of(path) else "basic-memory"


def _of_json(text: str) -> str | None:
    keys = set(_KEY.findall(text))
    if _JSONL_START.match(text) and "content" in keys and "content_hash" not in keys:
        return "jsonl"
    return next((kind for kind, signs in _JSON_SIGNS if keys.issuperset(signs.split())), None)


def _of_database(path: Path) -> str | None:
    try:
        with foreign.opened(path) as database:
            names = database.tables
            memories, observations = database.columns("memories"), database.columns("observations")
    except foreign.Unreadable as error:
        raise Refusal(f"{path}: {error}") from None
    if {"alembic_version", "changes"} <= names:
        raise Refusal(f"{path} is ygg's own database. Import what `ygg export` writes from it")
    if names >= opencode.TABLES:
        return "transcript"
    if observations:
        return "engram" if "content" in observations else "claude-mem"
    if "metadata_json" in memories:
        return "yggdrasil"
    return "mcp-memory-service" if "content_hash" in memories else None
