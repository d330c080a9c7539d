"""Which members of `shared` may link without having paired.

Any member can write any field of a roster, so being listed introduces nobody. A machine signs each
of its pairings, and another is trusted only if a chain of such signatures leads to it from here.

Invariants:
    - No chain passes through a revoked machine, whenever it claims to have signed.
    - An unlink voids every earlier pairing of that machine, and only a new pairing brings it back.
"""

import ssl
import time
from collections.abc import Iterable, Mapping
from functools import lru_cache
from hashlib import sha256
from typing import Any

from ygg_certs.identity import Identity, is_signed_by
from ygg_sync.change import MAX_STAMP
from ygg_sync.roster import MAX_ADDRESSES, Addresses, Pairing, Roster

# With fewer, there is nobody to introduce.
FEWEST_MACHINES = 3
# The least time between two changes for new addresses. Meanwhile mDNS finds them.
_NEW_ADDRESSES_GAP_MS = 24 * 3600 * 1000
# A daemon asks of one roster at each frame, and a test of several.
_ROSTERS_KEPT = 16

Verified = frozenset[str]
"""The digests of the pairings whose signatures hold. Kept on disk, since checking costs 12 MB."""


def digest_of(signed: Pairing) -> str:
    return sha256(signed.signer.encode() + _statement(signed) + signed.signature).hexdigest()[:32]


def verify(shared: Roster, verified: Verified) -> Verified:
    if len(shared.certificates) < FEWEST_MACHINES:
        return verified
    return verified.union(
        digest_of(each)
        for each in shared.pairings
        if digest_of(each) not in verified and each.signer in shared.certificates
        if is_signed_by(shared.certificates[each.signer], _statement(each), each.signature)
    )


def standing(shared: Roster, verified: Verified) -> list[Pairing]:
    """The pairings that count."""
    return [
        each
        for each in shared.pairings
        if each.at_ms > shared.unlinked_at(each.signer, each.machine)
        if each.signer not in shared.revoked and digest_of(each) in verified
    ]


@lru_cache(_ROSTERS_KEPT)
def introduced(
    shared: Roster, own: str, verified: Verified, without: frozenset[str] = frozenset()
) -> Mapping[str, int]:
    """The members that this machine may meet, each with the time of its last pairing.

    The signatures of those in `without` do not count.
    """
    pairings = [each for each in standing(shared, verified) if each.signer not in without]
    trusted = {own}
    while more := {each.machine for each in pairings if each.signer in trusted} - trusted:
        trusted |= more
    return {
        each.machine: each.at_ms
        for each in sorted(pairings, key=lambda each: each.at_ms)
        if each.signer in trusted and each.machine != own and shared.is_member(each.machine)
    }


def strangers(shared: Roster, own: str, verified: Verified) -> set[str]:
    """Those whose unpaired links are over, although a machine that is away may still list one."""
    return shared.machines - {own, *introduced(shared, own, verified)}


def may_carry(roster: Roster, shared: Roster, own: str, other: str, verified: Verified) -> bool:
    """For a link without a pairing. After an unlink, a space has to be shared again."""
    # A store that was lost knows nothing yet, and the list of peers has to be believed.
    if other in shared.certificates and other not in introduced(shared, own, verified):
        return False
    shared_at = max(roster.entered_at.get(each, 0) for each in (own, other))
    return roster is shared or shared_at > shared.unlinked_at(own, other)


def sign(identity: Identity, machine: str, at_ms: int) -> Pairing:
    unsigned = Pairing(identity.fingerprint, machine, at_ms, b"")
    return unsigned._replace(signature=identity.sign(_statement(unsigned)))


def time_after(rosters: Iterable[Roster], *machines: str) -> int:
    """Now, but later than all that let these machines in or put them out, whatever clocks say."""
    times = [int(time.time() * 1000)]
    for roster in rosters:
        times += [roster.unlinked_at(*machines), *(roster.entered_at.get(m, 0) for m in machines)]
        times += [e.at_ms for e in roster.pairings if e.signer in machines or e.machine in machines]
    return min(max(times) + 1, MAX_STAMP)


def owed(shared: Roster, identity: Identity, paired: Iterable[str]) -> dict[str, Any]:
    """The fields that `shared` lacks of this machine's certificate and pairings."""
    own, fields = identity.fingerprint, dict[str, Any]()
    signed = {each.machine for each in shared.pairings if each.signer == own}
    for machine in paired:
        if own not in shared.certificates:
            fields[f"certificate:{own}"] = ssl.PEM_cert_to_DER_cert(identity.certificate)
        if machine not in signed:  # Its time is not known, so it must outdate no unlink.
            fields |= sign(identity, machine, 0).field
    return fields


def next_addresses(listed: Addresses | None, now: Addresses) -> Addresses | None:
    """What to write in place of `listed`, if anything.

    Old addresses stay, so going between known networks writes nothing.
    """
    at_ms = int(time.time() * 1000)
    # IPv6 addresses are replaced every few hours, for privacy.
    hosts = ([each for each in now.hosts if ":" not in each] or now.hosts)[:MAX_ADDRESSES]
    if listed and (listed.port, listed.is_local) == (now.port, now.is_local):
        is_due = not listed.hosts or at_ms - listed.at_ms > _NEW_ADDRESSES_GAP_MS
        if not is_due or set(listed.hosts).issuperset(hosts):
            return None
        hosts = list(dict.fromkeys([*hosts, *listed.hosts]))[:MAX_ADDRESSES]
    return Addresses(now.port, hosts, now.is_local, at_ms)


def _statement(pairing: Pairing) -> bytes:
    return f"ygg paired {pairing.machine} {pairing.at_ms}".encode()
