"""A repository in a folder, such as on a stick. We copy packs to it and move its branch."""

import os
from pathlib import Path

from ygg_sync import mirrored
from ygg_sync.atomic import flush_folder, remove, remove_tree
from ygg_sync.git.commits import Commit, chats_era, recommit, top_level
from ygg_sync.git.errors import Damaged, Refused, SyncError, Unreachable, from_os_error
from ygg_sync.git.layout import BRANCH
from ygg_sync.git.media import git_dir, packs
from ygg_sync.git.media.medium import Medium, Remains
from ygg_sync.git.media.packs import MAX_PACKS

# This file names the last era whose old objects were erased. A sync removes it while it writes,
# so that after an interruption the next sync erases whatever was left.
_ERASED = "ygg-erased"
_CHECKED_BRANCHES = 8


class Folder(Medium):
    def __post_init__(self) -> None:
        super().__post_init__()
        self._path = Path(self.location.address)
        self._git_dir = git_dir.find(self._path) or self._path
        self._objects = self._git_dir / "objects"
        self._tip: str | None = None

    def fetch(self) -> str | None:
        if self.access != "read" and (service := mirrored.service_of(self._git_dir)):
            raise Refused(
                f"it is inside {service}, which copies a repository file by file, and so corrupts "
                "it when two machines write. Nothing was written. Use such a folder without git: "
                "`ygg sync --folder DIR --init`"
            )
        # In this order, a repository that another sync is making is not taken for other files.
        is_taken = self._path.is_dir() and not git_dir.can_become_one(self._path)
        exists = git_dir.find(self._path) is not None
        if exists or self.access == "create":
            self.check_drive(exists=exists)
        if self._path.is_dir() and not (exists and git_dir.tip(self._git_dir)):
            memories = (f"memories/{each.name}" for each in self._path.glob("memories/ygg_*"))
            self.refuse_older_layout([*os.listdir(self._path), *memories], self._path)
        if not exists:
            self._check_new(is_taken)
            self.workspace.reset()
            return None
        git_dir.check_readable(self._git_dir)
        if self.access != "read":
            git_dir.check_writable(self._git_dir)
        self.lock(self._git_dir / git_dir.LOCK, must=False)
        self.hash_name = git_dir.hash_name(self._git_dir)
        self.workspace.reset(self.hash_name)
        self.workspace.borrow(self._objects)
        self._tip = git_dir.tip(self._git_dir)
        if self._tip is None:
            self._check_other_branches()
            return None
        self._check_packs()
        if not git_dir.OBJECT_ID.fullmatch(self._tip):
            raise Damaged(f"{BRANCH} names no commit")
        return self._tip

    def publish(self, commit: Commit) -> Commit | None:
        if self.access == "create":
            self._path.mkdir(exist_ok=True)
        self.lock(self._git_dir / git_dir.LOCK, must=True)
        if git_dir.tip(self._git_dir) != self._tip:
            return None
        git_dir.create(self._git_dir)
        erased = self._erased() if self._tip else None
        if not self.object_files():
            erased = commit.era
        self._mark_erased(None)
        self._install(git_dir.packs(self.workspace.objects))
        if not self._move(commit):
            return None
        if git_dir.is_dedicated(self._git_dir):
            self._mark_erased(erased)
        return commit

    def settle(self, commit: Commit) -> tuple[Commit, Remains] | None:
        if not git_dir.is_dedicated(self._git_dir):
            return commit, Remains.SHARED
        owed = self._erased() != commit.era
        is_crowded = len(git_dir.packs(self._objects)) > 2 * MAX_PACKS
        if not (owed or self.suspects or is_crowded):
            return commit, Remains.NO
        if not self.lock(self._git_dir / git_dir.LOCK, must=False):
            return commit, Remains.READ_ONLY if owed else Remains.NO
        try:
            alone = self._keep_only(commit, self._spared(commit, is_crowded=is_crowded))
        except OSError as error:
            what = "deleted text is not yet erased" if owed and commit.era else "it was not tidied"
            raise SyncError(f"{what}: {from_os_error(error)}") from None
        return (alone, Remains.NO) if alone else None

    def is_gone(self) -> bool:
        return git_dir.find(self._path) is None

    def object_files(self) -> list[Path]:
        return [*self._objects.glob("pack/pack-*.pack"), *git_dir.loose_objects(self._objects)]

    def _check_new(self, is_taken: bool) -> None:
        path = self._path
        if path.is_file():
            raise Refused("it is a file, not a repository. For a bundle, use --bundle")
        if is_taken and (inside := min(path.glob("*.git/HEAD"), default=None)):
            raise Refused(
                "it is not a git repository, but holds one. To sync with that, run "
                f'`ygg sync --repo "{inside.parent}"`'
            )
        if is_taken:
            raise Refused(
                "it is not a git repository, and holds other files. To make one inside it, run "
                f'`ygg sync --init --repo "{path / "ygg.git"}"`'
            )
        if self.access != "create":
            advice = "" if self.access == "read" else " To make a new one, add --init"
            raise Unreachable(f"there is no repository there. Is the drive mounted?{advice}")
        if not path.parent.is_dir():
            raise Unreachable(f"the folder {path.parent} does not exist. Is the drive mounted?")

    def _check_other_branches(self) -> None:
        others = git_dir.every_ref(self._git_dir)
        if any(name.startswith(f"{BRANCH}/") for name in others):
            raise Refused("its branches under ygg/ leave no room for ours. Choose another place")
        heads = [target for name, target in others.items() if name.startswith("refs/heads/")]
        for target in filter(git_dir.OBJECT_ID.fullmatch, heads[:_CHECKED_BRANCHES]):
            self.refuse_older_layout(top_level(self.workspace, target))

    def _check_packs(self) -> None:
        """Checksum each new pack, so that damage is found even when no file has to be read."""
        checked, self.suspects = {}, []
        for path in git_dir.packs(self._objects) if git_dir.is_dedicated(self._git_dir) else []:
            stamp = git_dir.stamp(path)
            if self.known.checked.get(path.name) == stamp or git_dir.has_checksum(
                path, self.hash_name
            ):
                checked[path.name] = stamp
            else:
                self.suspects.append(f"objects/pack/{path.name}")
        self.known.checked = checked

    def _install(self, files: list[Path]) -> list[Path]:
        copies = [git_dir.install(file, self._objects / "pack") for file in files]
        self.known.checked.update((copy.name, git_dir.stamp(copy)) for copy in copies)
        return copies

    def _move(self, commit: Commit) -> bool:
        moved = git_dir.move(self._git_dir, self._tip, commit.id)
        if moved:
            self._tip = commit.id
        return moved

    def _spared(self, commit: Commit, *, is_crowded: bool) -> list[Path]:
        """The chats' packs, unless they may hold damage, or text that has left the branch."""
        erased = self._erased()
        if self.suspects or erased is None or chats_era(erased) != chats_era(commit.era):
            return []
        return packs.of_chats(self._objects, only_largest=is_crowded) if commit.chats else []

    def _keep_only(self, commit: Commit, spared: list[Path]) -> Commit | None:
        """Pack the branch's files anew, then remove every other object but the `spared`."""
        if commit.has_parent:
            commit = recommit(self.workspace, commit, None)
        new = packs.pack_chats(self.workspace, commit, spared)
        new += packs.pack_rest(self.workspace, commit)
        self._mark_erased(None)
        new = self._install(new)
        kept = spared + new
        if not all(git_dir.has_checksum(path, self.hash_name) for path in new):
            raise SyncError("it does not keep what is written to it. Use another drive")
        if not self._move(commit):
            return None
        with git_dir.frozen(self._git_dir) as tip:
            if tip != commit.id or not git_dir.is_dedicated(self._git_dir):
                return None
            for path in self._all_but(kept):
                remove_tree(path)
            for folder in (self._objects / "pack", self._objects):
                flush_folder(folder)
            if self._all_but(kept):
                return None  # New files appeared, so somebody is pushing: start again.
        git_dir.make_folder(self._objects / "info")
        self._mark_erased(commit.era)
        self.known.checked = {path.name: git_dir.stamp(path) for path in kept}
        return commit

    def _all_but(self, kept: list[Path]) -> list[Path]:
        """Old objects, and the logs and packed refs that would still name them."""
        folder = self._objects / "pack"
        # macOS makes a `._` file beside each one, and removes it with that one.
        spared = {folder, *kept, *(path.with_name(f"._{path.name}") for path in (folder, *kept))}
        records = [self._git_dir / name for name in ("logs", "packed-refs")]
        found = [*filter(os.path.lexists, records), *self._objects.iterdir(), *folder.iterdir()]
        return [path for path in found if path not in spared]

    def _erased(self) -> str | None:
        record = git_dir.read_small(self._git_dir / _ERASED)
        return record.removeprefix("Era:").strip() if record.startswith("Era:") else None

    def _mark_erased(self, era: str | None) -> None:
        if era is None:
            remove(self._git_dir / _ERASED)
            flush_folder(self._git_dir)
        else:
            git_dir.write_file(self._git_dir / _ERASED, f"Era: {era}\n")
