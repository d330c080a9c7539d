"""The marks that hooks leave with a conversation. A mark holds no text."""

from zlib import crc32

NUDGED, CORRECTED, FIX_SHOWN, FILE_SEEN = "nudged-", "corrected-", "fix-", "file-"
HEARD, OFFERED = "heard-", "offered-"
RECORDS_FOLDER = "conversations"
_NAME_BYTES = 100


def checksum(text: str) -> str:
    return f"{crc32(text.encode(errors='surrogatepass')):08x}"


def file_mark(path: str) -> str:
    return FILE_SEEN + checksum(path)


def record_name(session: str) -> str:
    """Of the file in which a conversation's marks are kept."""
    return session.encode(errors="ignore")[-_NAME_BYTES:].hex()
