"""What the steps of one pass share: the files, and the problems met so far."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

from ygg.domain.jsontype import Json
from ygg.errors import Refusal
from ygg.mirrors.vault import files
from ygg.mirrors.vault.index import File, Index
from ygg.mirrors.vault.note import Notes
from ygg.system.terminal import printable

log = logging.getLogger(__name__)


class Visit:
    def __init__(self, notes: Notes) -> None:
        self.notes, self.context, self.root = notes, notes.context, notes.root
        self.problems: dict[str, str] = {}
        self.undeleted: list[OSError] = []
        self.is_behind = False
        """The disk refused something, so the next upkeep tries again."""
        with self.context.store.read() as db:
            self.index = Index(db, self.root, self._unlisted)

    def report(self) -> Json:
        problems = [
            {"path": printable(str(self.root / name)), "reason": why}
            for name, why in sorted(self.problems.items())
        ]
        return {"notes": len(self.notes.main), "problems": problems}

    @contextmanager
    def attempt(self, file: File) -> Iterator[None]:
        """Record a note's failure as a problem, and let the pass go on."""
        try:
            yield
        except FileNotFoundError:  # Moved meanwhile. The next pass finds it.
            file.entry.signature = ""
        except OSError as error:
            self.flag(file, f"it cannot be read or written: {error.strerror}")
            # A sandboxed command may lack a permission that the daemon has: let it retry.
            self.is_behind |= not self.context.in_daemon
        except Refusal as error:
            self.flag(file, str(error))
        except UnicodeError:
            self.flag(file, "it is not valid Unicode")

    def flag(self, file: File, reason: str) -> None:
        if not file.entry.has_problem:
            log.warning("a note in the vault was left alone: %s. `ygg vault` names it", reason)
        file.entry.signature, file.entry.has_problem = "", True
        self.problems[file.name] = reason

    def forget(self, file: File) -> None:
        del self.index.files[file.id]
        self.problems.pop(file.name, None)
        files.remove_if_empty(self.root, (self.root / file.name).parent)

    def _unlisted(self, error: OSError) -> None:
        self.problems[os.path.relpath(error.filename, self.root)] = (
            f"it cannot be listed: {error.strerror}"
        )
