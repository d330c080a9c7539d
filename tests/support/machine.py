import http.client
import json
import os
import signal
import subprocess
import sys
import time

from tests.support import platforms
from tests.support.cli import Result
from ygg import Client
from ygg.client import lifecycle
from ygg_sync import programs

YGG = [sys.executable, "-P", "-m", "ygg"]
# Long, because it is only ever waited out when a test fails.
PATIENCE_S = 240 if platforms.IS_WINE else 60


def eventually(condition, patience_s=PATIENCE_S):
    deadline = time.monotonic() + patience_s
    while True:
        began = time.thread_time()
        if result := condition():
            return result
        assert time.monotonic() < deadline, "the condition never held"
        # A costly condition is tried less often, or it would starve what it waits for.
        time.sleep(0.02 + 4 * (time.thread_time() - began))


class Machine:
    """A home and its real daemon. `prelude` is Python that the daemon runs first."""

    def __init__(self, home, *, prelude="", env=None, prefix=()):
        self.home = home
        self.name = home.name
        self.prelude = prelude
        self.prefix = prefix
        self.env = {
            **os.environ,
            "YGG_HOME": str(home),
            "YGG_MACHINE_NAME": self.name,
            **(env or {}),
        }
        self.client = Client(home)
        self.process = None

    def start(self):
        self.client.home.create()
        script = (
            f"{self.prelude}\nimport runpy; runpy.run_module('ygg.daemon', run_name='__main__')"
        )
        with self.client.home.log.open("ab") as log:
            self.process = programs.start(
                [*self.prefix, sys.executable, "-P", "-c", script],
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        eventually(lambda: self._is_up() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log()
        return self

    def _is_up(self):
        address = self.client.home.daemon_address()
        # On Windows, the process that we start is a launcher, and the daemon is its child.
        return address and (platforms.IS_WINDOWS or address[1] == self.process.pid)

    def stop(self):
        lifecycle.stop(self.client.home)
        self.process.wait()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def freeze(self):
        platforms.require("signals")
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def close(self):
        if self.process:
            self.kill()
        lifecycle.stop(self.client.home)  # One that a client started.
        assert " ERROR " not in self.log() or self.errors_expected, self.log()

    errors_expected = False

    def log(self):
        path = self.client.home.log
        return path.read_text("utf-8", "replace") if path.exists() else ""

    @property
    def url(self):
        return self.client.home.daemon_address()[0]

    def run(self, *arguments, code=0, stdin="", prefix=(), env=None, cwd=None):
        done = subprocess.run(
            [*self.prefix, *prefix, *YGG, *map(str, arguments)],
            env=self.env | (env or {}),
            cwd=cwd,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=2 * PATIENCE_S,
        )
        return Result(done.returncode, done.stdout, done.stderr).expect(code)

    def rest(self, method, path, body=None, headers=None):
        """The status and the JSON of one request to the local API."""
        connection = http.client.HTTPConnection(
            self.url.removeprefix("http://"), timeout=PATIENCE_S
        )
        sent = {"Authorization": f"Bearer {self.client.home.token()}", **(headers or {})}
        try:
            payload = body if isinstance(body, bytes | None) else json.dumps(body)
            connection.request(method, path, payload, sent)
            response = connection.getresponse()
            return response.status, json.load(response)
        finally:
            connection.close()

    def link(self, other):
        peer = self.client.link(other.client.invite()["code"])
        assert peer["in_sync"], peer
        return peer

    def save(self, content, **fields):
        return self.client.remember(content, **{"project": "shop", **fields})["id"]

    def digest(self):
        return self.client.post("/status")["digest"]

    def texts(self):
        """Read from the file, since asking the daemon would count as a read and make it sync."""
        return sorted(record["content"] for record in self.client.call_here("list", {"limit": 0}))

    def fill(self, count, text="note {} about the kiln"):
        with self.client.in_process() as context:
            for start in range(0, count, 2000):
                with context.store.write() as transaction:
                    transaction.add(
                        context.change(
                            f"ygg_{os.urandom(16).hex()}",
                            {"content": f"{self.name} {text.format(number)}", "project": "shop"},
                        )
                        for number in range(start, min(count, start + 2000))
                    )
