"""Which files may have a note, in a form that a hook reads without opening the store.

The hints are checksums of single names, such as `migrations` or `.sql`. While their file is
missing, any file may have a note.
"""

import os

from ygg.system.marks import checksum

NAME = "file-hints"
_ANY = "*"


def hint_of(anchor: str) -> str:
    """Something that every path has which this path, folder or glob covers."""
    if "{" in anchor:  # Alternatives may hold a `/`, and none of their names is certain.
        anchor = f"{anchor.partition('{')[0]}*{anchor.rpartition('}')[2]}"
    parts = anchor.split("/")
    plain = [part for part in parts if not any(sign in part for sign in "*?{}")]
    extension = "." + parts[-1].rpartition(".")[2]
    has_extension = parts[-1] not in plain and "." in parts[-1] and extension[1:].isalnum()
    return checksum(extension if has_extension else plain[-1] if plain else _ANY)


def may_have_note(home: str, path: str) -> bool:
    try:
        with open(os.path.join(home, "run", NAME), "rb") as file:
            hints = file.read()
    except OSError:
        return True
    parts = path.replace("\\", "/").split("/")
    extensions = ["." + part.rpartition(".")[2] for part in parts if "." in part]
    return any(checksum(name).encode() in hints for name in (*parts, *extensions, _ANY))
