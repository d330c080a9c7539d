"""What the benchmarks share: a network of their own, clocks, byte counters and the reference."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

REFERENCE = "yggdrasil-memory==0.16.0"
_INSIDE = "YGG_BENCH_ISOLATED"


def isolate():
    """Start this program again in a network namespace that has only loopback."""
    if os.environ.get(_INSIDE):
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        return
    os.environ[_INSIDE] = "1"
    os.execvp("unshare", ["unshare", "--map-root-user", "--net", *sys.orig_argv])


def reference_environment(requirement=REFERENCE, program="ygg", name="reference"):
    """Installs the reference once. Call it before `isolate`."""
    venv = Path(tempfile.gettempdir(), f"ygg-bench-{name}-{os.environ.get('USER', 'user')}")
    if not (venv / "bin" / program).exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([venv / "bin" / "pip", "install", "--quiet", requirement], check=True)
    return venv


def installed_environment():
    """This checkout, installed as the README says. Call it before `isolate`.

    An editable install starts slower, and so does the launcher that an older pip writes.
    """
    venv = Path(tempfile.gettempdir(), f"ygg-bench-own-{os.environ.get('USER', 'user')}")
    if os.environ.get(_INSIDE):
        return venv
    uv, root = Path(sys.prefix, "bin", "uv"), Path(__file__).parents[2]
    subprocess.run([uv, "venv", "-q", "--allow-existing", "-p", sys.executable, venv], check=True)
    anew = ["--compile-bytecode", "--reinstall-package", "ygg-memory"]
    subprocess.run([uv, "pip", "install", "-q", "-p", venv, *anew, root], check=True)
    return venv


def elapsed_ms(work):
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1000


def median_ms(work, times):
    return statistics.median(elapsed_ms(work) for _ in range(times))


def median_of(work, arguments):
    return statistics.median(elapsed_ms(partial(work, each)) for each in arguments)


def cpu_ms(pid):
    """Of all its threads, to the nanosecond: Linux gives each process such a clock."""
    return time.clock_gettime((~pid << 3) | 2) * 1000


def resident_mib(pid, field="VmRSS"):
    status = dict(
        line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines()
    )
    return int(status[field].split()[0]) / 1024


class Traffic:
    """Counts the IP bytes to and from some TCP ports, headers and TLS included."""

    def __init__(self, ports):
        self._table = f"bench{ports[0]}"
        listed = ", ".join(map(str, ports))
        rules = f"""
            add table inet {self._table}
            flush table inet {self._table}
            add chain inet {self._table} out {{ type filter hook output priority 0; }}
            add rule inet {self._table} out tcp dport {{ {listed} }} counter
            add rule inet {self._table} out tcp sport {{ {listed} }} counter
        """
        subprocess.run(["nft", "-f", "-"], input=rules, text=True, check=True)

    def total(self):
        listing = subprocess.check_output(["nft", "-j", "list", "table", "inet", self._table])
        rules = [entry["rule"] for entry in json.loads(listing)["nftables"] if "rule" in entry]
        return sum(rule["expr"][-1]["counter"]["bytes"] for rule in rules)

    def during(self, work):
        before = self.total()
        work()
        return self.total() - before
