"""Machines in network namespaces of their own, on a private bridge. Linux, as root."""

import ctypes
import heapq
import itertools
import json
import os
import random
import select
import shutil
import struct
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import platforms
from tests.support.machine import Machine

_CLONE_NEWNET = 0x40000000
_TUNSETIFF, _TAP_WITHOUT_HEADER = 0x400454CA, 0x1002


def _run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


class Namespace:
    def __init__(self, name):
        self.name = name
        self.prefix = ["ip", "netns", "exec", name]
        _run("ip", "netns", "add", name)
        self.ip("link set lo up")
        self._thread = ThreadPoolExecutor(4, initializer=self._enter)

    def _enter(self):
        with open(f"/run/netns/{self.name}") as handle:
            assert ctypes.CDLL(None).setns(handle.fileno(), _CLONE_NEWNET) == 0

    def inside(self, function, *arguments, **options):
        return self._thread.submit(function, *arguments, **options).result()

    def ip(self, command):
        return _run("ip", "-n", self.name, *command.split())

    def nft(self, rules):
        _run(*self.prefix, "nft", "-f", "-", input=rules)

    def close(self):
        self._thread.shutdown()
        _run("ip", "netns", "delete", self.name)


class Host(Machine):
    """A machine whose daemon, commands and client all live in its namespace."""

    def __init__(self, home, *, namespace, **options):
        env = {"YGG_SYNC_HOST": "", "YGG_SYNC_PORT": "42070"}
        super().__init__(home, env=env, prefix=namespace.prefix, **options)
        self.namespace = namespace
        post = self.client.post
        self.client.post = lambda *given, **named: namespace.inside(post, *given, **named)

    def stop(self):
        self.namespace.inside(super().stop)

    def move_to(self, address):
        self.namespace.ip("address flush dev eth0 scope global")
        self.namespace.ip(f"address add {address} dev eth0" + " nodad" * (":" in address))

    def drop_inbound(self):
        """As a desktop firewall does: only answers to its own connections come in."""
        self.namespace.nft(
            """table inet filter { chain input {
                type filter hook input priority 0; policy drop;
                iifname "lo" accept; ct state established,related accept;
                meta l4proto icmpv6 accept;
            }; }"""
        )

    def cut_off(self):
        self.namespace.nft(
            """table inet cut { chain input { type filter hook input priority 0;
                iifname != "lo" drop; }; }"""
        )

    def reconnect(self):
        self.namespace.nft("delete table inet cut")

    def packets_sent(self):
        """TCP and UDP that left since the first call: the link, its keepalives and mDNS."""
        if "count" not in _run(*self.prefix, "nft", "list", "tables"):
            self.namespace.nft(
                """table inet count { chain out { type filter hook output priority 0;
                    oifname != "lo" meta l4proto { tcp, udp } counter; }; }"""
            )
        listing = json.loads(_run(*self.prefix, "nft", "-j", "list", "table", "inet", "count"))
        (rule,) = [entry["rule"] for entry in listing["nftables"] if "rule" in entry]
        return rule["expr"][-1]["counter"]["packets"]


class Network:
    def __init__(self, new_machine):
        platforms.require("linux")
        if not (os.geteuid() == 0 and shutil.which("ip") and shutil.which("nft")):
            reason = "network namespaces need root, iproute2 and nftables"
            (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
        self._new_machine = new_machine
        self._stem = f"ygg{os.urandom(4).hex()}"
        self._namespaces, self._wires, self._hosts = [], [], []
        try:
            self._switch = self._namespace()
        except subprocess.CalledProcessError as error:
            pytest.skip(f"network namespaces cannot be made here: {error.stderr}")
        self._switch.ip("link add bridge type bridge mcast_snooping 0")
        self._switch.ip("link set bridge up")

    def _namespace(self):
        self._namespaces.append(Namespace(f"{self._stem}-{len(self._namespaces)}"))
        return self._namespaces[-1]

    def host(self, name, address=None, *, start=True, delay_s=0, loss=0, prelude=""):
        namespace, port = self._namespace(), f"port{len(self._namespaces)}"
        if delay_s:
            ends = namespace.inside(_tap, "eth0"), self._switch.inside(_tap, port)
            self._wires.append(BadWire(*ends, delay_s, loss))
        else:
            self._switch.ip(f"link add {port} type veth peer name eth0 netns {namespace.name}")
        self._switch.ip(f"link set {port} master bridge up")
        namespace.ip("link set eth0 up")
        host = self._new_machine(name, start=False, kind=Host, namespace=namespace, prelude=prelude)
        self._hosts.append(host)
        if address != "":
            host.move_to(address or f"192.0.2.{len(self._namespaces)}/24")
        return host.start() if start else host

    def close(self):
        for host in self._hosts:
            if host.process:
                host.kill()
        for each in [*self._wires, *self._namespaces]:
            each.close()


def _tap(name):
    import fcntl

    descriptor = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(descriptor, _TUNSETIFF, struct.pack("16sH", name.encode(), _TAP_WITHOUT_HEADER))
    return descriptor


class BadWire(threading.Thread):
    """Carries packets between two taps late, and loses some. Not every kernel has netem."""

    def __init__(self, one, other, delay_s, loss):
        super().__init__()
        self._far_end = {one: other, other: one}
        self._delay_s, self._loss = delay_s, loss
        self._is_open = True
        self.start()

    def run(self):
        chance, order, flying = random.Random(0), itertools.count(), []
        while self._is_open:
            wait_s = max(0, flying[0][0] - time.monotonic()) if flying else 0.1
            for end in select.select(list(self._far_end), [], [], wait_s)[0]:
                packet = os.read(end, 65536)
                if chance.random() >= self._loss:
                    due = time.monotonic() + self._delay_s
                    heapq.heappush(flying, (due, next(order), self._far_end[end], packet))
            while flying and flying[0][0] <= time.monotonic():
                _, _, end, packet = heapq.heappop(flying)
                os.write(end, packet)

    def close(self):
        self._is_open = False
        self.join()
        for end in self._far_end:
            os.close(end)
