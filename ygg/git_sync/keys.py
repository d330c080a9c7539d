"""Keys for encrypted repositories: derived from a passphrase once, then kept in the home."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ygg_sync import atomic
from ygg_sync.git.errors import Refused
from ygg_sync.git.layout import Encryption, Layout

VARIABLE = "YGG_SYNC_PASSPHRASE"
NEW_VARIABLE = "YGG_SYNC_NEW_PASSPHRASE"

Ask = Callable[[str, bool], str]
"""Gets the passphrase for a location from a person, twice if it is a new one."""


class Keyring:
    """For one sync with one location. It loads cryptography only when that is encrypted."""

    def __init__(
        self,
        folder: Path,
        location: str,
        ask: Ask | None,
        *,
        is_named: bool,
        passphrase: str = "",
        new_passphrase: str = "",
    ) -> None:
        self._folder = folder
        self._location = location
        self._ask = ask
        self._passphrase = passphrase or os.environ.get(VARIABLE, "")
        self._new_passphrase = new_passphrase or os.environ.get(NEW_VARIABLE, "")
        # The variable is checked in place of a kept key only when one repository was named:
        # several may each have their own passphrase.
        self._must_check = is_named and bool(self._passphrase)
        self._derived: dict[Encryption, bytes] = {}

    def unlock(self, encryption: Encryption | None, space: str) -> Layout:
        if not encryption:
            return Layout()
        from ygg_sync.git.encryption import SealedLayout, check_of, derive_key

        key = self._derived.get(encryption, b"")
        if not key and not self._must_check:
            with suppress(OSError, ValueError):
                key = bytes.fromhex((self._folder / encryption.check).read_text())
        if check_of(key, space) != encryption.check:
            key = derive_key(self._get_passphrase(is_new=False), encryption.salt, encryption.cost)
            if check_of(key, space) != encryption.check:
                raise Refused(
                    "the passphrase is wrong, and nothing was written. "
                    "Give the one that it was last encrypted with"
                )
            self._derived[encryption] = key
        return SealedLayout(encryption, key)

    def create(self, space: str) -> Layout:
        from ygg_sync.git.encryption import SealedLayout, new_key

        encryption, key = new_key(self._get_passphrase(is_new=True), space)
        self._derived[encryption] = key
        return SealedLayout(encryption, key)

    def replace(self, old: Encryption, space: str) -> Layout:
        """Where a kept key has opened it, the usual variable may hold the new passphrase."""
        from ygg_sync.git.encryption import check_of, derive_key

        def is_old(passphrase: str) -> bool:
            return check_of(derive_key(passphrase, old.salt, old.cost), space) == old.check

        new = self._new_passphrase
        if not new and self._ask:
            new = self._ask(self._location, True)
        if not (new := new or self._passphrase) or is_old(new):
            raise Refused(
                "--rekey needs a new passphrase, unlike the old one. "
                f"Type it in a terminal, or set {NEW_VARIABLE}"
            )
        self._passphrase = new
        return self.create(space)

    def remember(self, encryption: Encryption | None) -> None:
        if encryption in self._derived:
            atomic.replace(
                self._folder / encryption.check, self._derived[encryption].hex().encode()
            )

    def _get_passphrase(self, *, is_new: bool) -> str:
        if not self._passphrase and self._ask:
            self._passphrase = self._ask(self._location, is_new)
        if not self._passphrase:
            need = "encrypting it needs" if is_new else "it is encrypted, and needs"
            raise Refused(f"{need} a passphrase. Run `ygg sync` in a terminal, or set {VARIABLE}")
        return self._passphrase
