"""The encrypted layout: files show no text, and their names and places no id."""

import hmac
import os
import unicodedata
import zlib
from collections.abc import Sequence

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from ygg_sync.digest import BUCKETS, Fingerprint
from ygg_sync.git.layout import MAX_FILE_BYTES, Encryption, Layout, slot_prefix
from ygg_sync.space_keys import SHARED

# Scrypt then needs 128 MiB for each guess. A machine derives the key once, and keeps it.
COST = 17
_NONCE_BYTES = 12


def derive_key(passphrase: str, salt: str, cost: int) -> bytes:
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
        self.encryption = encryption
        self._cipher = ChaCha20Poly1305(_mac(key, "files"))
        self._names_key = _mac(key, "names")
        # Shuffle the buckets: a project's follows from its name, and would confirm a guessed name.
        slots_key = _mac(key, "slots")
        shuffled = sorted(range(BUCKETS), key=lambda bucket: _mac(slots_key, str(bucket)))
        self._slots = {bucket: slot for slot, bucket in enumerate(shuffled)}

    def slot(self, bucket: int) -> int:
        return self._slots[bucket]

    def name(self, bucket: int, fingerprint: Fingerprint) -> str:
        keyed = _mac(self._names_key, f"{bucket}-{fingerprint}")[:16].hex()
        return f"{slot_prefix(self.slot(bucket))}-{keyed}.sealed"

    def encode(self, name: str, lines: Sequence[bytes]) -> bytes:
        """The name comes first, so that a file can be salvaged without its tree."""
        nonce, bound = os.urandom(_NONCE_BYTES), name.encode()
        packed = zlib.compress(super().encode(name, lines))
        return bound + b"\n" + nonce + self._cipher.encrypt(nonce, packed, bound)

    def decode(self, content: bytes, name: str | None) -> list[bytes] | None:
        bound, _, sealed = content.partition(b"\n")
        if name is not None and bound != name.encode():
            return None
        try:
            packed = self._cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], bound)
            return super().decode(zlib.decompressobj().decompress(packed, MAX_FILE_BYTES + 1), name)
        except (InvalidTag, ValueError, zlib.error):
            return None
