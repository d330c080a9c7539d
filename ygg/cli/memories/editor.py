"""Letting a person edit text in `$EDITOR`, without losing it if it cannot be saved."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from ygg.cli import output
from ygg.errors import NotFound, Refusal, YggError
from ygg.system.files import textfiles
from ygg.system.home import Home


@contextmanager
def edited(home: Home, text: str, name: str) -> Iterator[str]:
    """Yields the new text. If the block fails, the file stays and the error says where."""
    if not (output.can_ask() or os.environ.get("VISUAL") or os.environ.get("EDITOR")):
        raise Refusal("there is no terminal to open an editor in. Give the change as arguments")
    home.create()
    # In the home, so that neither the text nor the editor's swap files land in a shared folder.
    with tempfile.TemporaryDirectory(dir=home.run, prefix="edit-") as folder:
        path = Path(folder, name)
        path.write_text(text + "\n", "utf-8")
        click.edit(filename=str(path))
        new_text = textfiles.decode_prose(textfiles.read_bytes(path)).rstrip("\n")
        try:
            yield textfiles.checked(new_text, "the edited file")
        except NotFound:
            raise
        except YggError as error:
            if not new_text.strip():
                raise
            home.drafts.mkdir(0o700, exist_ok=True)
            kept = path.replace(home.drafts / name)
            kept.chmod(0o600)
            raise type(error)(f"{error}. Your text is kept in {kept}") from None
