"""TOML, edited in place.

tomlkit counts the comments above a table as part of the table before, and would move or drop
them with it. So whole tables are added and removed as lines wherever that gives the right value.
"""

import re
import tomllib
from collections.abc import Iterator, MutableMapping
from contextlib import suppress
from typing import Any

Table = dict[str, Any]
parse = tomllib.loads
"""Raises ValueError."""

_HEADER = re.compile(r"\s*\[.*\]\s*(#.*)?")


def rewrite(text: str, wanted: Table) -> str:
    if "\r\n" in text and text.count("\r\n") == text.count("\n"):
        return rewrite(text.replace("\r\n", "\n"), wanted).replace("\n", "\r\n")
    # Imported here because it is slow, and reading does without it.
    import tomlkit
    from tomlkit.exceptions import TOMLKitError

    found = parse(text)
    by_lines = _without_tables(text, wanted)
    for added in _new_tables(found, wanted):
        gap = "" if not by_lines else "\n" if by_lines.endswith("\n") else "\n\n"
        by_lines += gap + tomlkit.dumps(added)
    for start in (by_lines, text):
        with suppress(ValueError, TOMLKitError):
            document = tomlkit.parse(start)
            _update(document, parse(start), wanted)
            if parse(result := tomlkit.dumps(document)) == wanted:
                return result
    raise ValueError("its layout cannot be edited safely")


def _new_tables(found: Table, wanted: Table) -> Iterator[Table]:
    """Top-level tables, and those one level down."""
    for key, value in wanted.items():
        old = found.get(key, {})
        if isinstance(value, dict) and isinstance(old, dict):
            for name, table in value.items():
                if name not in old and isinstance(table, dict):
                    yield {key: {name: table}}


def _without_tables(text: str, wanted: Table) -> str:
    kept: list[str] = []
    dropping = False
    for line in re.split(r"(?<=\n)", text):
        if _HEADER.fullmatch(line.rstrip()):
            with suppress(ValueError):
                dropping = not _has(wanted, parse(line))
                if dropping and kept and not kept[-1].strip():
                    kept.pop()
        if not dropping or line.strip()[:1] in ("", "#"):
            kept.append(line)
    return "".join(kept)


def _has(table: Any, header: Any) -> bool:
    if not (isinstance(header, dict) and header and isinstance(table, dict)):
        return True
    ((key, inner),) = header.items()
    return key in table and _has(table[key], inner)


def _update(document: MutableMapping[str, Any], found: Table, wanted: Table) -> None:
    for key in found.keys() - wanted.keys():
        del document[key]
    for key, value in wanted.items():
        if key in found and found[key] == value:
            continue
        if isinstance(value, dict) and isinstance(found.get(key), dict):
            _update(document[key], found[key], value)
        else:
            document[key] = value
