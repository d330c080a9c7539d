"""A shortcut past click for `ygg recall WORDS` into a pipe, which is how agents run it.

Loading click and the verb's module would make the whole process take two thirds longer.
"""

import os
import sys

from ygg.client import Client
from ygg.domain import hits
from ygg.errors import YggError


def recall_and_exit(arguments: list[str]) -> None:
    """Returns if there is an option, a terminal or a failure: the full command line then runs."""
    words = arguments[1:] if len(arguments) == 2 and arguments[0] == "--query" else arguments
    if not words or any(word.startswith("-") for word in words) or sys.stdout.isatty():
        return
    try:
        text = hits.as_text(Client().recall(" ".join(words)))
        sys.stdout.buffer.write(f"{text}\n".encode())
        sys.stdout.buffer.flush()
    except (YggError, OSError):
        return
    os._exit(0)  # Taking the modules down in order would add a tenth.
