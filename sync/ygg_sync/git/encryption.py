"""Encrypted repositories: their files show no text, and their names and places no id.

A key is derived from a passphrase once, and then kept. cryptography is loaded only where it is
used, since most repositories are plain.
"""

import dataclasses
import hmac
import os
import unicodedata
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ygg_sync import atomic
from ygg_sync.digest import BUCKETS, Fingerprint
from ygg_sync.git.errors import Refused
from ygg_sync.git.layout import MAX_FILE_BYTES, Encryption, Layout, slot_prefix
from ygg_sync.space_keys import SHARED

# Scrypt then needs 128 MiB for each guess. A machine derives the key once, and keeps it.
COST = 17
_NONCE_BYTES = 12
VARIABLE = "YGG_SYNC_PASSPHRASE"
NEW_VARIABLE = "YGG_SYNC_NEW_PASSPHRASE"

Ask = Callable[[str, bool], str]
"""Gets the passphrase for a location from a person, twice if it is a new one."""


def derive_key(passphrase: str, salt: str, cost: int) -> bytes:
    from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

    # Keyboards and systems differ in how they compose an accent.
    typed = unicodedata.normalize("NFKC", passphrase).encode(errors="surrogateescape")
    return Scrypt(bytes.fromhex(salt), 32, 2**cost, 8, 1).derive(typed)


def check_of(key: bytes, space: str = SHARED) -> str:
    """It covers the space, so that nobody without the key can make a marker ask for another."""
    return _mac(key, "check" if space == SHARED else f"check {space}")[:16].hex()


def new_key(passphrase: str, space: str = SHARED) -> tuple[Encryption, bytes]:
    salt = os.urandom(16).hex()
    key = derive_key(passphrase, salt, COST)
    return Encryption(salt, COST, check_of(key, space)), key


def _mac(key: bytes, text: str) -> bytes:
    return hmac.digest(key, text.encode(), "sha256")


class SealedLayout(Layout):
    def __init__(self, encryption: Encryption, key: bytes) -> None:
        from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

        self.encryption = encryption
        self._cipher = ChaCha20Poly1305(_mac(key, "files"))
        self._names_key = _mac(key, "names")
        # Shuffle the buckets: a project's follows from its name, and would confirm a guessed name.
        slots_key = _mac(key, "slots")
        shuffled = sorted(range(BUCKETS), key=lambda bucket: _mac(slots_key, str(bucket)))
        self._slots = {bucket: slot for slot, bucket in enumerate(shuffled)}

    def slot(self, bucket: int) -> int:
        return bucket - bucket % BUCKETS + self._slots[bucket % BUCKETS]

    def name(self, bucket: int, fingerprint: Fingerprint) -> str:
        keyed = _mac(self._names_key, f"{bucket}-{fingerprint}")[:16].hex()
        return f"{slot_prefix(self.slot(bucket))}-{keyed}.sealed"

    def encode(self, name: str, lines: Sequence[bytes]) -> bytes:
        """The name comes first, so that a file can be salvaged without its tree."""
        nonce, bound = os.urandom(_NONCE_BYTES), name.encode()
        packed = zlib.compress(super().encode(name, lines))
        return bound + b"\n" + nonce + self._cipher.encrypt(nonce, packed, bound)

    def decode(self, content: bytes, name: str | None) -> list[bytes] | None:
        from cryptography.exceptions import InvalidTag

        bound, _, sealed = content.partition(b"\n")
        if name is not None and bound != name.encode():
            return None
        try:
            packed = self._cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], bound)
            return super().decode(zlib.decompressobj().decompress(packed, MAX_FILE_BYTES + 1), name)
        except (InvalidTag, ValueError, zlib.error):
            return None


@dataclass
class Keyring:
    """For one sync with one location."""

    folder: Path
    location: str
    ask: Ask | None
    passphrase: str = field(repr=False)
    new_passphrase: str = field(default="", repr=False)
    is_named: bool = False

    def __post_init__(self) -> None:
        self.passphrase = self.passphrase or os.environ.get(VARIABLE, "")
        # The variable is checked in place of a kept key only when one repository was named:
        # several may each have their own passphrase.
        self._must_check = self.is_named and bool(self.passphrase)
        self._derived: dict[Encryption, bytes] = {}

    def unlock(self, encryption: Encryption | None, space: str) -> Layout:
        """The plain layout for None. Raises Refused without the right key."""
        if not encryption:
            return Layout()
        key = self._derived.get(encryption, b"")
        if not key and not self._must_check:
            with suppress(OSError, ValueError):
                key = bytes.fromhex((self.folder / encryption.check).read_text())
        if check_of(key, space) != encryption.check:
            key = derive_key(self._get_passphrase(is_new=False), encryption.salt, encryption.cost)
            if check_of(key, space) != encryption.check:
                raise Refused(
                    "the passphrase is wrong, and nothing was written. "
                    "Give the one that it was last encrypted with"
                )
            self._derived[encryption] = key
        return SealedLayout(encryption, key)

    def at_hand(self, encryption: Encryption | None, space: str, *, tries: bool) -> Layout | None:
        """Without asking. With `tries`, a passphrase that was given is tried too."""
        unasked = dataclasses.replace(self, ask=None)
        unasked.passphrase, unasked._must_check = self.passphrase if tries else "", False
        unasked._derived = dict(self._derived)
        with suppress(Refused):
            return unasked.unlock(encryption, space)
        return None

    def create(self, space: str) -> Layout:
        encryption, key = new_key(self._get_passphrase(is_new=True), space)
        self._derived[encryption] = key
        return SealedLayout(encryption, key)

    def replace(self, old: Encryption, space: str) -> Layout:
        """A new key. If a kept key opened the place, VARIABLE may hold the new passphrase."""
        new = self.new_passphrase or os.environ.get(NEW_VARIABLE, "")
        if not new and self.ask:
            new = self.ask(self.location, True)
        new = new or self.passphrase
        if not new or check_of(derive_key(new, old.salt, old.cost), space) == old.check:
            raise Refused(
                "--rekey needs a new passphrase, unlike the old one. "
                f"Type it in a terminal, or set {NEW_VARIABLE}"
            )
        self.passphrase = new
        return self.create(space)

    def remember(self, encryption: Encryption | None) -> None:
        if encryption in self._derived:
            atomic.replace(self.folder / encryption.check, self._derived[encryption].hex().encode())

    def _get_passphrase(self, *, is_new: bool) -> str:
        if not self.passphrase and self.ask:
            self.passphrase = self.ask(self.location, is_new)
        if not self.passphrase:
            need = "encrypting it needs" if is_new else "it is encrypted, and needs"
            raise Refused(f"{need} a passphrase. Run `ygg sync` in a terminal, or set {VARIABLE}")
        return self.passphrase
