"""Reading a repository, stick or bundle without syncing: not a byte of it is written."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from ygg.errors import Refusal, YggError, explain
from ygg.git_sync.caches import GitHome
from ygg.git_sync.keys import Ask, Keyring
from ygg.git_sync.records import Records, locate
from ygg.git_sync.visit import MEDIA
from ygg.system.home import Home
from ygg.system.settings import Settings
from ygg_sync.change import Change
from ygg_sync.git import git_dir
from ygg_sync.git.bundle import SIGNATURES
from ygg_sync.git.errors import Refused, SyncError
from ygg_sync.git.medium import Known
from ygg_sync.git.reading import read_changes
from ygg_sync.git.workspace import Prompts, Workspace


def is_git_source(given: str) -> bool:
    """Whether it is a URL, a repository or a bundle, and so not a backup or a folder of them."""
    location = locate(given)
    if location.kind == "remote":
        return True
    with suppress(OSError, SyncError):
        if os.path.isdir(location.address):
            return git_dir.find(Path(location.address)) is not None
        if os.path.isfile(location.address):
            with open(location.address, "rb") as file:
                return file.read(len(SIGNATURES[0])) in SIGNATURES
    return False


def changes_in(
    home: Home,
    settings: Settings,
    given: str,
    *,
    ask: Ask | None = None,
    passphrase: str = "",
    on_damage: Callable[[str], None] | None = None,
) -> Iterator[Change]:
    """Each change once, tombstones too. No record, key or cache is kept.

    The key is one that this machine has, or comes from YGG_SYNC_PASSPHRASE, or from `ask`. With
    `ask`, git may prompt for credentials too. A damaged source yields all that is readable; then
    each fault goes to `on_damage`, or without it, YggError is raised. No sync can run in this
    home until the iterator has ended or is closed.
    """
    location = locate(given)
    if location.kind == "folder" and os.path.isfile(location.address):
        location = locate(given, bundle=True)
    git, known = GitHome(home), Known()
    with suppress(YggError):  # The record only helps where the marker is lost.
        known.encryption = Records(home, settings).of(location).known.encryption
    keys = Keyring(git.keys, str(location), ask, is_named=False, passphrase=passphrase)
    faults: list[str] = []
    seen: set[bytes] = set()
    try:
        with git.turn():
            prompts: Prompts = "terminal" if ask else "none"
            workspace = Workspace(git.work, prompts, settings.number("sync_timeout"))
            workspace.discard()
            try:
                medium = MEDIA[location.kind](location, workspace, known, "read")
                for change in read_changes(medium, keys, faults):
                    if change.id not in seen:
                        seen.add(change.id)
                        yield change
            finally:
                workspace.discard()
    except SyncError as error:
        raise (Refusal if isinstance(error, Refused) else YggError)(
            f"{location}: {error}"
        ) from None
    except OSError as error:
        raise YggError(f"{location} cannot be read: {explain(error)}") from None
    for fault in faults:
        if not on_damage:
            raise YggError(f"{location} is damaged, and was read only in part: {fault}")
        on_damage(f"{location}: {fault}")
