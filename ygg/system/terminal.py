"""Making stored text safe to show: no control character reaches a terminal raw."""

import re

# C0 and C1 controls but tab and line feed, and the marks that reorder text on screen.
CONTROLS = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
CUT_MARK = "…"


def printable(text: str) -> str:
    if text.isprintable():  # Spares `ygg recall` the compiling of the pattern.
        return text
    return re.sub(CONTROLS, lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, limit: int | None = None) -> str:
    """White space collapsed; a text that was shortened ends with a mark."""
    line = " ".join(text.split())
    if limit is not None and len(line) > limit:
        line = line[:limit] + CUT_MARK
    return printable(line)
