"""What a machine says about itself by mDNS: nothing that a stranger could recognise twice."""

import hmac
from typing import NamedTuple


def label_of(fingerprint: str, instance: str) -> str:
    """Changes with every start, and only one who knows the fingerprint can tell whose it is."""
    proof = hmac.digest(fingerprint.encode(), instance.encode(errors="replace"), "sha256")
    return f"{instance}-{proof[:8].hex()}"


class Announcement(NamedTuple):
    label: str
    hosts: tuple[str, ...]
    port: int

    @property
    def instance(self) -> str:
        return self.label.partition("-")[0]

    def is_from(self, fingerprint: str) -> bool:
        return self.label == label_of(fingerprint, self.instance)
