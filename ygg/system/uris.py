"""Paths as `file:` URIs."""

import os
from pathlib import PurePath
from urllib.parse import quote_from_bytes


def file_uri(path: PurePath) -> str:
    """For SQLite, which refuses a host: a Windows share's server goes into the URI's path."""
    text = path.as_posix()
    if path.drive:  # Windows' prefix for long paths has no form in a URI.
        text = text.replace("//?/UNC/", "//").removeprefix("//?/")
    rooted = text if text.startswith("/") else f"/{text}"
    return "file://" + quote_from_bytes(os.fsencode(rooted), "/:")
