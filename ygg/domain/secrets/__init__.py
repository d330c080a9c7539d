"""Recognising credentials in text, without mistaking code, settings or prose for them.

`formats` knows a secret by its own shape. `labels` finds the places where one may stand, after a
label or in a command, and `values` judges what stands there.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ygg.domain.secrets.values import Secret

MASK = "[REDACTED]"


def find_secrets(text: str) -> Iterator["Secret"]:
    """The same secret may be found more than once."""
    # Their patterns take as long to compile as Python takes to start, and reading needs none.
    from ygg.domain.secrets import formats, labels

    lower = text.replace("İ", "i").lower()  # The one letter that would move the positions.
    yield from formats.find(text)
    yield from labels.find(text, lower)
    yield from labels.find_in_commands(text, lower)


def mask_secrets(text: str) -> str:
    pieces, position = [], 0
    for secret in sorted(find_secrets(text), key=lambda secret: secret.start):
        if secret.start >= position:
            pieces += [text[position : secret.start], MASK]
        position = max(position, secret.end)
    return "".join(pieces) + text[position:]
