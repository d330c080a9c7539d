"""What a hook can read without the store. None of it holds text.

Marks record what a conversation was shown. File hints tell which files may have a note: they are
checksums of single names, such as `migrations` or `.sql`. While they are missing, any file may.
"""

import os
from zlib import crc32

NUDGED, CORRECTED, FIX_SHOWN, FILE_SEEN = "nudged-", "corrected-", "fix-", "file-"
HEARD, OFFERED, CHAT_SHOWN = "heard-", "offered-", "chat-"
AT, HOST, SINCE, HANDED, READ_WEB = "at-", "host-", "since-", "handed-", "read-web"
TRANSCRIPT, ENDED = "transcript-", "ended-"
RECORDS_FOLDER = "conversations"
_NAME_BYTES = 100


def checksum(text: str) -> str:
    return f"{crc32(text.encode(errors='surrogatepass')):08x}"


def file_mark(path: str) -> str:
    return FILE_SEEN + checksum(path)


def project_mark(project: str) -> str:
    return AT + checksum(project.casefold())


def record_name(session: str) -> str:
    """Of the file in which a conversation's marks are kept."""
    return session.encode(errors="ignore")[-_NAME_BYTES:].hex()


HINTS_FILE = "file-hints"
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
        with open(os.path.join(home, "run", HINTS_FILE), "rb") as file:
            hints = file.read()
    except OSError:
        return True
    parts = path.replace("\\", "/").split("/")
    extensions = ["." + part.rpartition(".")[2] for part in parts if "." in part]
    return any(checksum(name).encode() in hints for name in (*parts, *extensions, _ANY))
