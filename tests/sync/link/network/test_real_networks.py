"""Real daemons in network namespaces. `texts` reads the file, so it is never an event."""

import os
import shutil
import subprocess
import sys
import time

import pytest

from tests.support.machine import eventually
from ygg import YggError
from ygg_sync.link.members.peers import PeerBook

if sys.platform != "linux":
    pytest.skip("network namespaces need Linux", allow_module_level=True)

from tests.support.network import Network

NO_KERNEL_EVENTS = (
    "import ygg_sync.link.network.presence as p; p.Presence._watch_kernel = lambda self: None"
)
IDLE_S = float(os.environ.get("IDLE_SECONDS", 12))


@pytest.fixture
def network(new_machine):
    made = Network(new_machine)
    yield made
    made.close()


def pair(network, **options):
    a, b = network.host("a", **options), network.host("b", **options)
    assert b.link(a)["warnings"] == []
    return a, b


def peers_of(host):
    return PeerBook(host.client.home.link / "peers.json").peers


def copy_home(source, target):
    shutil.rmtree(target.home)
    shutil.copytree(source, target.home)


def test_a_chain_forwards_with_no_read_and_a_frozen_peer_slows_nobody(network):
    a, b = pair(network)
    c, sleeper = network.host("c"), network.host("sleeper")
    c.link(b)
    sleeper.link(b)
    sleeper.cut_off()
    sleeper.freeze()
    key = a.save("from a")
    eventually(lambda: c.texts() == ["from a"])
    a.client.delete(key)
    a.save("later")
    eventually(lambda: c.texts() == ["later"])

    # Once b has given the sleeper up, only the sleeper's own read can heal it.
    eventually(lambda: "sleeper: it stopped answering" in b.log())
    b.namespace.nft(
        """table inet mute { chain out { type filter hook output priority 0;
            tcp dport 42070 tcp flags == syn drop; }; }"""
    )
    sleeper.reconnect()
    sleeper.thaw()
    sleeper.client.recall("anything")
    eventually(lambda: sleeper.texts() == ["later"])


def test_unlink_says_when_the_machine_is_still_reachable(network):
    a, b = pair(network)
    c = network.host("c")
    c.link(a)
    c.link(b)
    assert "through b" in a.run("unlink", "c").err
    assert b.client.unlink("c")["reachable_through"] == []


def test_a_restored_home_loses_nothing_newer_and_revives_no_delete(network, tmp_path):
    a, b = pair(network)
    doomed = b.save("doomed")
    b.stop()
    shutil.copytree(b.home, tmp_path / "backup")
    b.start()
    b.save("newer")
    b.client.delete(doomed)
    eventually(lambda: a.texts() == ["newer"])
    b.stop()
    copy_home(tmp_path / "backup", b)
    assert b.texts() == ["doomed"]
    b.start()
    eventually(lambda: b.texts() == ["newer"])
    assert a.texts() == ["newer"]


def test_a_copied_home_starves_neither_twin_and_can_get_its_own_identity(network):
    a, b = pair(network)
    twin = network.host("twin", start=False)
    b.stop()
    copy_home(b.home, twin)
    everyone = [a, b.start(), twin.start()]
    for host in everyone:
        host.save(f"from {host.name}")
    eventually(lambda: all(len(host.texts()) == 3 for host in everyone))
    for host in everyone:
        eventually(lambda host=host: "--new-identity" in str(host.client.peers()[0]["warnings"]))
    assert "again with: a" in twin.run("link", "--new-identity").out
    twin.link(a)
    eventually(
        lambda: not any(peer["warnings"] for host in everyone for peer in host.client.peers())
    )
    assert len({peer["fingerprint"] for peer in a.client.peers() if peer["in_sync"]}) == 2


def test_one_side_behind_a_firewall(network):
    walled, open_ = network.host("walled"), network.host("open", "192.0.2.77/24")
    walled.drop_inbound()
    assert "other way round" in open_.run("link", walled.client.invite()["code"], code=1).err
    warning = walled.run("link", open_.client.invite()["code"]).err
    assert all(part in warning for part in ("cannot reach this machine", "192.0.2.77", "42070"))
    open_.save("pushed inward")
    eventually(lambda: walled.texts() == ["pushed inward"])


@pytest.mark.parametrize("how", ["running", "running, found out by a write", "stopped"])
def test_both_addresses_change(network, how):
    a, b = pair(network, prelude=NO_KERNEL_EVENTS if "write" in how else "")
    for host, address in ((a, "198.51.100.1/24"), (b, "198.51.100.2/24")):
        if how == "stopped":
            host.stop()
        host.move_to(address)
    if how == "stopped":
        a.start()
        b.start()
    a.save("after the move")
    eventually(lambda: b.texts() == ["after the move"])
    assert b.client.peers()[0]["address"] == "198.51.100.1:42070"


@pytest.mark.parametrize("stem", ["dummy", "enp"])
def test_both_addresses_change_among_25_other_interfaces(network, stem):
    """Linux lets one socket join 20 multicast groups, and `enp` sorts before `eth0`."""
    a, b = pair(network)
    for number, host in enumerate((a, b), 1):
        host.stop()
        host.move_to(f"198.51.100.{number}/24")
        for each in range(25):
            host.namespace.ip(f"link add {stem}{each} up type bridge")
            host.namespace.ip(f"address add 10.{number}.{each}.1/24 dev {stem}{each}")
    a.start().save("after the move")
    b.start()
    eventually(lambda: b.texts() == ["after the move"], 15)


def test_a_new_laptop_finds_the_desktop_by_its_stored_address_and_by_mdns(network):
    desk, old = pair(network)
    new = network.host("new")
    for host in (desk, new):
        host.namespace.nft(
            """table inet deaf { chain input { type filter hook input priority 0;
                udp dport 5353 drop; }; }"""
        )
    new.link(old)
    eventually(lambda: all(len(peers_of(host)) == 2 for host in (desk, new)))
    old.stop()
    new.save("by its stored address")
    eventually(lambda: desk.texts() == ["by its stored address"])

    for number, host in enumerate((desk, new), 1):
        host.stop()
        host.namespace.nft("delete table inet deaf")
        host.move_to(f"198.51.100.{number}/24")
    desk.start().save("by mDNS")
    new.start()
    eventually(lambda: len(new.texts()) == 2)


def test_starting_with_no_network_stops_nothing(network):
    a, b = pair(network)
    b.stop()
    b.namespace.ip("address flush dev eth0")
    b.start()
    b.save("offline")
    with pytest.raises(YggError, match="no network address"):
        b.client.invite()
    b.move_to("192.0.2.99/24")
    eventually(lambda: a.texts() == ["offline"])


def test_ipv6_and_a_first_address_that_leads_nowhere(network):
    a, b = network.host("a", "2001:db8::a/64"), network.host("b", "2001:db8::b/64")
    for name, address in (("docker0", "172.17.0.1/16"), ("en0", "2001:db8:1::1/64")):
        a.namespace.ip(f"link add {name} type bridge")
        a.namespace.ip(f"address add {address} dev {name}")
    code = a.client.invite()["code"]
    assert code.startswith("ygg://[2001:db8:1::1],[2001:db8::a]:42070/")
    assert b.client.link(code)["address"] == "[2001:db8::a]:42070"
    a.save("over six")
    eventually(lambda: b.texts() == ["over six"])


@pytest.mark.timeout(IDLE_S + 300)
def test_an_idle_link_sends_nothing(network):
    hosts = pair(network)
    hosts[0].save("one write")

    def sent_during(seconds):
        before = [host.packets_sent() for host in hosts]
        time.sleep(seconds)
        return sum(host.packets_sent() for host in hosts) - sum(before)

    eventually(lambda: sent_during(3) == 0)
    assert sent_during(IDLE_S) == 0
    for host in hosts:  # A keepalive would wait for hours, so look for its timer.
        command = [*host.prefix, "ss", "-Htno", "not", "dst", "127.0.0.1"]
        sockets = subprocess.check_output(command, text=True)
        assert ("42070" in sockets, "keepalive" in sockets) == (True, False)
    before = hosts[1].packets_sent()
    hosts[1].save("the counter does count")
    eventually(lambda: len(hosts[0].texts()) == 2)
    assert hosts[1].packets_sent() > before


def test_a_slow_and_lossy_path_converges(network):
    a, b = network.host("a", start=False), network.host("b", start=False, delay_s=0.2, loss=0.05)
    for host in (a, b):
        host.fill(300)
        host.start()

    def try_pairing():
        try:
            return b.client.link(a.client.invite()["code"])
        except YggError:
            return None

    eventually(try_pairing, 120)
    a.save("pushed through the loss")
    eventually(lambda: a.digest() == b.digest(), 120)
    assert len(b.texts()) == 601


def test_on_one_network_the_words_are_enough(network):
    a, b = network.host("a"), network.host("b")
    a.save("by words")
    b.run("link", a.client.invite()["words"] + "s", code=2)
    assert "wrong words" in a.run("link", "--list").err
    typed = a.client.invite()["words"].upper().split("-")
    assert b.run("link", *typed).out == "linked with a: received 1, sent 0\n"
