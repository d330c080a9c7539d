"""Reading a repository, stick or bundle without syncing: not a byte of it is written."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from ygg.errors import Refusal, YggError, explain
from ygg.git_sync.records import GitHome, Records, locate
from ygg.git_sync.visit import MEDIA
from ygg.system.home import Home
from ygg.system.settings import Settings
from ygg_sync.change import Change, parse_shared
from ygg_sync.digest import BUCKETS
from ygg_sync.git.commits import read_contents
from ygg_sync.git.encryption import Ask, Keyring
from ygg_sync.git.errors import Damaged, Refused, SyncError
from ygg_sync.git.exchange import BranchFiles
from ygg_sync.git.layout import check_junk, junk_in
from ygg_sync.git.media import git_dir
from ygg_sync.git.media.bundle import SIGNATURES
from ygg_sync.git.media.medium import Known, Medium
from ygg_sync.git.salvage import Salvage
from ygg_sync.git.synced_folder import listing
from ygg_sync.git.synced_folder.files import FolderFiles
from ygg_sync.git.workspace import Prompts, Workspace
from ygg_sync.space_keys import SHARED


def is_git_source(given: str) -> bool:
    """Whether it is a place to sync with, and so not a backup or a folder of them."""
    location = locate(given)
    if location.kind == "remote":
        return True
    with suppress(OSError, SyncError):
        if os.path.isdir(location.address):
            path = Path(location.address)
            return bool(listing.editions_in(path)) or git_dir.find(path) is not None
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
        location = locate(given, "bundle")
    git, known = GitHome(home), Known()
    with suppress(YggError):  # The record only helps where the marker is lost.
        known.encryption = Records(home, settings).of(location).known.encryption
    keys = Keyring(git.keys, str(location), ask, passphrase)
    faults: list[str] = []
    seen: set[bytes] = set()
    try:
        with git.turn():
            prompts: Prompts = "terminal" if ask else "none"
            workspace = Workspace(git.work, prompts, settings.number("sync_timeout"))
            workspace.discard()
            try:
                medium = MEDIA[location.kind](location, workspace, known, "read")
                path = Path(location.address)
                is_synced = location.kind == "folder" and listing.editions_in(path)
                for change in (
                    _read_folder(path, keys, faults) if is_synced else _read(medium, keys, faults)
                ):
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


def _read(medium: Medium, keys: Keyring, faults: list[str]) -> Iterator[Change]:
    """What cannot be read is added to `faults`, and whatever lies around it is still yielded."""
    try:
        if not (tip := medium.fetch()):
            return
        contents = read_contents(medium.workspace, tip)
    except Damaged as error:
        faults.append(str(error))
        yield from _salvaged(medium, keys)
        return
    assert contents.marker
    space = contents.marker.space
    layout = keys.unlock(contents.marker.encryption, space)
    # A stranger's repository may list one large object under thousands of names.
    names = {blob: name for name, blob in contents.files.items()}
    files = BranchFiles(medium.workspace, layout, {name: blob for blob, name in names.items()})
    junk, unreadable = 0, set()
    for theirs in map(files.read, range(BUCKETS)):
        changes, invalid = parse_shared(theirs.lines.values(), space)
        junk += junk_in(sum(theirs.sizes), theirs.lines, invalid)
        check_junk(junk)
        faults += theirs.faults
        faults += [f"{name} holds invalid lines" for name in theirs.sound if invalid]
        unreadable.update(theirs.unreadable)
        yield from changes
    if unreadable:
        for lines in Salvage(medium).files(layout, space, unreadable):
            yield from parse_shared(lines, space)[0]


def _read_folder(folder: Path, keys: Keyring, faults: list[str]) -> Iterator[Change]:
    editions = listing.editions_in(folder)
    if edition := listing.chosen(editions, ""):
        marker = edition.marker()
        layout = keys.unlock(marker.encryption, marker.space)
        files = FolderFiles(folder, edition, layout, editions[edition])
        for bucket in range(BUCKETS):
            yield from parse_shared(files.read(bucket).lines.values(), marker.space)[0]
            faults += [f"{entry.path} has not arrived whole" for entry in files.unread(bucket)]


def _salvaged(medium: Medium, keys: Keyring) -> Iterator[Change]:
    salvage = Salvage(medium)
    marker = salvage.marker("")
    encryption = marker.encryption if marker else None
    if salvage.is_sealed and not (encryption := encryption or medium.known.encryption):
        raise Refused("it is encrypted, and its marker is lost. Use a machine that synced with it")
    space = marker.space if marker else salvage.space() or SHARED
    for lines in salvage.files(keys.unlock(encryption, space), space, None):
        yield from parse_shared(lines, space)[0]
