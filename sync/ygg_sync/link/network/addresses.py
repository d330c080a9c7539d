"""Addresses: this machine's, read from its interfaces, and those that others announce."""

import hmac
import ipaddress
import re
from enum import IntEnum
from typing import NamedTuple

import ifaddr

from ygg_sync.link.errors import LinkRefusal

_TAILSCALE_RANGE = ipaddress.ip_network("100.64.0.0/10")


class Kind(IntEnum):
    """In the order in which another machine is likely to reach them."""

    WIRED_OR_WIFI = 0
    OTHER = 1
    VPN = 2
    SELF_ASSIGNED = 3
    INTERNAL = 4


# Linux and macOS name the interface; Windows describes it.
_KINDS = (
    (
        Kind.INTERNAL,
        r"^(docker|br-|virbr|veth|vmnet|vmenet|vboxnet|lx[cd]|incus|cni|cali|flannel|podman|bridge\d"
        r"|awdl|llw)|hyper-v|vethernet|vmware|virtualbox|wi-fi direct",
    ),
    (Kind.VPN, r"^(u?tun|tap|wg|zt|ppp|ipsec|nordlynx)|tailscale|wireguard|zerotier|wintun|vpn"),
    (Kind.WIRED_OR_WIFI, r"^(en|eth|wl)|ethernet|wi-?fi|wireless|gbe"),
)


class Address(NamedTuple):
    kind: Kind
    version: int
    interface: str
    host: str


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def plain(host: str) -> str:
    """A dual-stack socket reports an IPv4 address in IPv6 form."""
    return host.removeprefix("::ffff:")


def kind_of(interface: str) -> Kind:
    return next((kind for kind, names in _KINDS if re.search(names, interface, re.I)), Kind.OTHER)


def local_addresses() -> list[Address]:
    """The best first. Loopback and link-local IPv6 are no use to another machine."""
    try:
        adapters = list(ifaddr.get_adapters())
    except OSError:
        return []
    found = []
    for adapter in adapters:
        for entry in adapter.ips:
            address = ipaddress.ip_address(entry.ip if isinstance(entry.ip, str) else entry.ip[0])
            if not (address.is_loopback or (address.is_link_local and address.version == 6)):
                # A self-assigned IPv4 address works on a bare cable, and nowhere else.
                # Windows gives one to every adapter that is not connected.
                at_best = Kind.SELF_ASSIGNED if address.is_link_local else Kind.WIRED_OR_WIFI
                kind = max(kind_of(adapter.nice_name), at_best)
                found.append(Address(kind, address.version, adapter.nice_name, str(address)))
    return sorted(found)


def worth_telling(addresses: list[Address]) -> list[Address]:
    """Container bridges have the same addresses on every machine, so they are a last resort."""
    return [address for address in addresses if address.kind < Kind.INTERNAL] or addresses


def hosts_for_code(addresses: list[Address]) -> list[str]:
    """One address of each interface, and a second family for the best one: a code stays short."""
    chosen: dict[tuple[str, int], str] = {}
    for address in worth_telling(addresses):
        version = address.version if address.interface == addresses[0].interface else 0
        chosen.setdefault((address.interface, version), address.host)
    return list(chosen.values())[:4]


def tailscale_host(addresses: list[Address]) -> str:
    # Carriers use this range too, so an interface that looks like a VPN comes first.
    for address in sorted(addresses, key=lambda address: address.kind != Kind.VPN):
        if ipaddress.ip_address(address.host) in _TAILSCALE_RANGE:
            return address.host
    raise LinkRefusal("this machine has no Tailscale address. Run `tailscale up`, or pass --host")


def label_of(fingerprint: str, instance: str) -> str:
    """Changes with every start, and only one who knows the fingerprint can tell whose it is."""
    proof = hmac.digest(fingerprint.encode(), instance.encode(errors="replace"), "sha256")
    return f"{instance}-{proof[:8].hex()}"


class Announcement(NamedTuple):
    """What a machine says of itself by mDNS: nothing that a stranger could recognise twice."""

    label: str
    hosts: tuple[str, ...]
    port: int

    @property
    def instance(self) -> str:
        return self.label.partition("-")[0]

    def is_from(self, fingerprint: str) -> bool:
        return self.label == label_of(fingerprint, self.instance)
