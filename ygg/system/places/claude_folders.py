"""Where Claude Code keeps its files, and how it names a project's folder."""

import re
import sys
from pathlib import Path

from ygg.system import environment

SLUG_CHARACTERS = 200
"""A longer name is cut here, and gains a hash of the whole path."""
_DIGITS = "0123456789abcdefghijklmnopqrstuvwxyz"
_POLICY = {
    "darwin": "/Library/Application Support/ClaudeCode",
    "win32": "C:/Program Files/ClaudeCode",
}.get(sys.platform, "/etc/claude-code")


def home() -> Path:
    return environment.folder("CLAUDE_CONFIG_DIR", Path.home() / ".claude")


def common_settings() -> list[Path]:
    """The user's and the administrator's, which hold in every project."""
    policy = Path(_POLICY)
    parts = sorted(policy.glob("managed-settings.d/*.json"))
    return [home() / "settings.json", policy / "managed-settings.json", *parts]


def dashed(path: str) -> str:
    """With `-` for each UTF-16 unit but ASCII letters and digits."""
    return re.sub(r"[^A-Za-z0-9]", lambda other: "--" if other[0] > "\uffff" else "-", path)


def slug_of(path: str) -> str:
    if len(slug := dashed(path)) <= SLUG_CHARACTERS:
        return slug
    number, digits = 0, ""
    for unit in memoryview(path.encode("utf-16", "surrogatepass")).cast("H")[1:]:
        number = (number * 31 + unit) % 2**32
    number = min(number, 2**32 - number)  # It counts in signed 32 bits, and drops the sign.
    while number:
        number, digit = divmod(number, len(_DIGITS))
        digits = _DIGITS[digit] + digits
    return f"{slug[:SLUG_CHARACTERS]}-{digits}"
