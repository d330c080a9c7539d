"""The block in a host's user-level instruction file that teaches its agent to ask ygg.

It holds no memory, so it never needs refreshing or erasing.
"""

from pathlib import Path

from ygg.mirrors.instructions.file import BEGIN, END, InstructionFile
from ygg.setup.install.configs import file
from ygg.setup.install.record import InstallRecord

_HEADING = f"{BEGIN} (written by `ygg install`; edits up to the end mark are replaced) -->"
BLOCK = f"""\
{_HEADING}
## Memory

The MCP server `yggdrasil` is the user's memory across agents.

- Start each conversation with `ygg_bootstrap`, unless you were given ygg's brief already.
- Call `ygg_recall` before you decide what may have come up before, and when a command fails.
- Save lasting decisions, conventions and fixes with `ygg_remember`. Never save a secret.
- Where a tool takes `project`, give it the repository's name.
{END}"""


def is_ours(found: InstructionFile) -> bool:
    """A block of `ygg export-native` has the same marks. It teaches too, and is left alone."""
    return found.has_block() and _HEADING in found.text


def put(path: Path, block: str | None, record: InstallRecord) -> None:
    """None takes the block out, and with it a file that was made for it alone."""
    found = InstructionFile(path)
    content = found.encoded(found.with_block(block))
    file.write(path, found.raw, content, record)
    if not content and record.made(path):
        record.delete(path)
