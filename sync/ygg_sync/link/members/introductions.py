"""Which members of `shared` may link without having paired.

Any member can write any field of a roster, so being listed introduces nobody. A machine signs each
of its pairings, and another is trusted only if a chain of such signatures leads to it from here.

Invariants:
    - No chain passes through a revoked machine, whenever it claims to have signed.
    - An unlinked machine is not met until a trusted one pairs with it again. What it signed before
      the unlink still counts, so the others stay together.
"""

import ssl
import time
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from ygg_certs.identity import Identity, is_signed_by
from ygg_sync.link.network.addresses import is_loopback
from ygg_sync.roster import MAX_ADDRESSES, Addresses, Pairing, Roster

# With fewer, there is nobody to introduce.
FEWEST_MACHINES = 3
# The least time between two changes for new addresses. Meanwhile mDNS finds them.
_NEW_ADDRESSES_GAP_MS = 24 * 3600 * 1000
# A daemon asks of one roster over and over, and a test of several.
_ROSTERS_KEPT = 8


@lru_cache(_ROSTERS_KEPT)
def introduced(shared: Roster, own: str) -> frozenset[str]:
    """The members that may meet each other, perhaps with this machine among them."""
    if len(shared.certificates) < FEWEST_MACHINES:
        return frozenset()
    paired_at, before = {own: 0}, None
    while paired_at != before:
        before = dict(paired_at)
        for (signer, machine), pairings in shared.pairings.items():
            if signer not in paired_at or signer in shared.revoked or signer == machine:
                continue
            unlinked_at = shared.unlinked.get(signer, -1)
            for each in pairings:
                is_in_time = paired_at[signer] > unlinked_at or each.at_ms <= unlinked_at
                is_news = each.at_ms > paired_at.get(machine, -1)
                if is_news and (is_in_time or signer == own) and _holds(shared, signer, machine, each):
                    paired_at[machine] = each.at_ms
    return frozenset(
        machine
        for machine, at_ms in paired_at.items()
        if at_ms > shared.unlinked.get(machine, -1) and shared.is_member(machine)
        if machine in shared.certificates
    )


def strangers(shared: Roster, own: str) -> set[str]:
    """Those whose unpaired links are over, although a machine that is away may still list one."""
    return shared.machines - introduced(shared, own)


def may_carry(roster: Roster, shared: Roster, ends: tuple[str, str]) -> bool:
    """For a link without a pairing. A machine that was unlinked gets only what it was given since.

    `ends` has this machine first.
    """
    # A store that was lost knows nothing yet, and the list of peers has to be believed.
    if ends[1] in shared.certificates and not introduced(shared, ends[0]).issuperset(ends):
        return False
    return roster is shared or all(
        roster.entered_at.get(each, 0) > shared.unlinked.get(each, -1) for each in ends
    )


def pairing(shared: Roster, identity: Identity, machine: str, *, is_new: bool) -> dict[str, Any]:
    """The field that vouches for a peer. An old pairing has no time, and so lifts no unlink."""
    at_ms = max(int(time.time() * 1000), shared.unlinked.get(machine, 0) + 1) if is_new else 0
    signed = Pairing(at_ms, identity.sign(_statement(machine, at_ms)))
    return {f"paired:{identity.fingerprint}:{machine}": signed}


def unlinking_time(rosters: Iterable[Roster], machine: str) -> int:
    """No earlier than anything that let it in, whatever the clocks say."""
    times = [int(time.time() * 1000)]
    for each in rosters:
        times.append(each.entered_at.get(machine, 0))
        times += [p.at_ms for (_, to), held in each.pairings.items() if to == machine for p in held]
    return max(times)


def owed(
    shared: Roster, identity: Identity, paired: Iterable[str], unlinked: Mapping[str, int]
) -> dict[str, Any]:
    """The fields that `shared` lacks of this machine's certificate, pairings and unlinks."""
    own, paired = identity.fingerprint, list(paired)
    fields: dict[str, Any] = {}
    if paired and own not in shared.certificates:
        fields[f"certificate:{own}"] = ssl.PEM_cert_to_DER_cert(identity.certificate)
        # An earlier release recorded an unlink only by listing one link fewer.
        ended = {id: at for id, at in shared.ended_links[own].items() if id not in paired}
        unlinked = ended | dict(unlinked)
    for machine in paired:
        if (own, machine) not in shared.pairings:
            fields |= pairing(shared, identity, machine, is_new=False)
    news = {id: at for id, at in unlinked.items() if at > shared.unlinked.get(id, -1)}
    return fields | {f"unlinked:{id}": at for id, at in news.items()}


def next_addresses(listed: Addresses | None, port: int, hosts: list[str]) -> Addresses | None:
    """What to write in place of `listed`, if anything. A `port` of 0 means that none is open.

    Old addresses stay, so going between known networks writes nothing.
    """
    now = int(time.time() * 1000)
    # IPv6 addresses are replaced every few hours, for privacy.
    lasting = [each for each in hosts if ":" not in each] or hosts
    if listed and listed.port == port and (not hosts or listed.is_local == is_loopback(hosts[0])):
        is_due = not listed.hosts or now - listed.at_ms > _NEW_ADDRESSES_GAP_MS
        if not is_due or set(listed.hosts).issuperset(lasting[:MAX_ADDRESSES]):
            return None
        lasting = list(dict.fromkeys([*lasting, *listed.hosts]))
    return Addresses(port, lasting[:MAX_ADDRESSES], now, any(map(is_loopback, hosts[:1])))


def _holds(shared: Roster, signer: str, machine: str, signed: Pairing) -> bool:
    certificate = shared.certificates.get(signer)
    statement = _statement(machine, signed.at_ms)
    return certificate is not None and is_signed_by(certificate, statement, signed.signature)


def _statement(machine: str, at_ms: int) -> bytes:
    return f"ygg paired {machine} {at_ms}".encode()
