import errno

import ifaddr
import pytest

from ygg_sync.link.errors import LinkRefusal
from ygg_sync.link.network import addresses, discovery, firewall
from ygg_sync.link.network.addresses import Announcement, label_of


def machine_with(monkeypatch, *interfaces):
    adapters = [
        ifaddr.Adapter(name, name, [ifaddr.IP((host, 0, 0) if ":" in host else host, 24, name)])
        for name, host in interfaces
    ]
    monkeypatch.setattr(ifaddr, "get_adapters", lambda: adapters)
    return addresses.local_addresses()


@pytest.mark.parametrize(
    ("real", "vpn", "internal"),
    [
        ("wlp3s0", "tailscale0", "docker0"),
        ("en0", "utun4", "bridge100"),
        ("Intel(R) Wi-Fi 6 AX201", "Tailscale Tunnel", "Hyper-V Virtual Ethernet Adapter"),
    ],
)
def test_the_code_prefers_real_interfaces(monkeypatch, real, vpn, internal):
    found = machine_with(
        monkeypatch,
        ("lo", "127.0.0.1"),
        (internal, "172.17.0.1"),
        (vpn, "100.101.1.2"),
        (real, "fe80::1"),
        (real, "2001:db8::7"),
        (real, "192.0.2.7"),
    )
    assert addresses.hosts_for_code(found) == ["192.0.2.7", "2001:db8::7", "100.101.1.2"]
    assert addresses.tailscale_host(found) == "100.101.1.2"


def test_a_bridge_is_better_than_nothing(monkeypatch):
    found = machine_with(monkeypatch, ("docker0", "172.17.0.1"))
    assert addresses.hosts_for_code(found) == ["172.17.0.1"]
    with pytest.raises(LinkRefusal, match="Tailscale"):
        addresses.tailscale_host(found)


async def test_interfaces_that_fail_stop_nothing(monkeypatch):
    tried = []

    def failing(hosts):
        tried.append(hosts)
        raise OSError(errno.ENOBUFS, "no buffer space")

    monkeypatch.setattr(discovery, "AsyncZeroconf", failing)
    found = machine_with(monkeypatch, ("eth0", "192.0.2.7"), ("wg0", "198.51.100.7"))
    finder = discovery.Discovery(print)
    await finder.announce("f" * 64, "instance", found, 42070)
    finder.ask()
    await finder.close()
    assert tried == [["192.0.2.7"], ["198.51.100.7"]]


def test_only_a_peer_can_tell_whose_announcement_it_is():
    labels = [label_of("f" * 64, instance) for instance in ("0a", "0b")]
    assert labels[0].partition("-")[2] != labels[1].partition("-")[2]
    announcement = Announcement(labels[0], (), 1)
    assert (announcement.is_from("f" * 64), announcement.is_from("e" * 64)) == (True, False)


@pytest.mark.parametrize("tool", ["ufw", "firewall-cmd", "iptables", "nft", "win32"])
def test_a_firewall_command_opens_one_port_to_one_peer(tool):
    command = firewall.opening_command(tool, "2001:db8::7", 42070)
    assert ("2001:db8::7" in command, "42070" in command) == (True, True)
    with pytest.raises(ValueError, match="address"):
        firewall.opening_command(tool, "192.0.2.7; reboot", 42070)
