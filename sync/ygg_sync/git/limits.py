"""How much a repository may make this machine read. A small file can inflate to any size."""

from collections.abc import Mapping, Sequence

from ygg_sync.change import Rejected
from ygg_sync.git.errors import Refused

MIB = 1024 * 1024
# A file holds 1/4096 of a store, or about 250 edits of one memory of the largest size.
MAX_FILE_BYTES = 64 * MIB
# Short lines cost far more memory than their bytes.
MAX_FILE_LINES = 200_000
# The list of a full branch's files takes half a megabyte.
MAX_LISTING_BYTES = 16 * MIB
# Over all files: what is no valid change. Damage or an edit by hand leaves far less.
_MAX_JUNK_BYTES = 64 * MIB
# An invalid line counts as at least this much junk, since each is recorded.
_JUNK_LINE_BYTES = 1024


class TooLarge(Refused):
    def __init__(self, what: str = f"a file of more than {MAX_FILE_BYTES // MIB} MiB") -> None:
        super().__init__(
            f"it holds {what}, which is more than ygg reads. "
            "It was left as it is. Sync through a new repository or bundle"
        )


def junk_in(size: int, lines: Mapping[bytes, bytes], invalid: Sequence[Rejected]) -> int:
    """How many of a file's bytes are not its valid lines. `lines` are by id."""
    valid = sum(map(len, lines.values())) - sum(len(lines[each.id]) for each in invalid)
    return max(size - valid - 2 * len(lines), len(invalid) * _JUNK_LINE_BYTES)


def check_junk(total: int) -> None:
    if total > _MAX_JUNK_BYTES:
        raise TooLarge("a mass of lines that are not ygg's changes")
