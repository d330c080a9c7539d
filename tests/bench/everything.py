"""Every verb, MCP tool, hook and page view, on a small home and on a large one.

    python -m tests.bench.everything [SIZE ...] [--only REGEX] [--keep FOLDER] [--texts FOLDER]

A size is a number of memories; `homes.py` derives the rest. A cell has the milliseconds by the
clock, those of the processor in the command and the daemon, and the larger one's peak in MB.
"""

import argparse
import json
import os
import pty
import re
import resource
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

from tests.bench import harness, homes, steps
from tests.support.agents import StdioServer, request
from tests.support.browser import DESKTOP, chromium, ticket_url
from ygg import Client
from ygg.system.thin_client import daemon_address

_REPEATS = 5
_FAILED = "failed"
_LINE = re.compile(r"\[(.*?)\] (.*)")
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
# `settled()` resolves when a frame is drawn and the page waits for no call.
_PAGE_HELPERS = """
let open = 0;
const plain = window.fetch, frame = () => new Promise(requestAnimationFrame);
window.fetch = (...given) => (open++, plain(...given).finally(() => open--));
window.settled = async () => { do { await frame(); await frame(); } while (open); };
"""


class Session:
    """One person at work in the largest project of a home."""

    def __init__(self, folder, ygg, writer):
        self.user, self.peer, self.ygg = folder / "laptop", folder / "desktop", ygg
        self.cwd, self.env = self.user / "code" / "repo0", homes.environment(self.user)
        self.client, self._writer = Client(self.user / ".yggdrasil"), writer
        self.peer.mkdir()
        self._ids = [each["id"] for each in self.client.list(project="repo0", limit=200)]
        self._chats = [each["id"] for each in self.client.chats(project="repo0", limit=50)]
        self.other, self.printed, self.scratch = self._ids.pop(), "", folder / "scratch"
        self._write_files()

    def _write_files(self):
        words = self._writer.words
        (store := self.scratch / "store").mkdir(parents=True)
        records = (json.dumps({"content": words(30)}) for _ in range(1000))
        (self.scratch / "records.jsonl").write_text("\n".join(records))
        (self.scratch / "note.md").write_text(words(200))
        sections = [f"## Topic {n}\n\n" + f"- {words(12)}\n" * 20 for n in range(20)]
        (self.cwd / "CLAUDE.md").write_text("\n".join(sections))
        for number, section in enumerate(sections):
            (store / f"topic{number}.md").write_text(section)
        listed = (f"- [Topic {n}](topic{n}.md) — {words(5)}\n" for n in range(len(sections)))
        (store / "MEMORY.md").write_text("".join(listed))

    def value_of(self, match):
        match name := match[1]:
            case "id":
                self.same = self._ids.pop()
                return self.same
            case "text" | "query" | "page":
                return self._writer.words({"text": 30, "query": 6, "page": 400}[name])
            case "chat":
                return self._chats.pop()
            case "file":
                return str(self.cwd / f"{homes.WORDS[0]}.py")
            case "transcript":
                return str(homes.write_transcript(self.user, "repo0", self._writer))
            case "first_change":
                return self.client.history(self.same)[0]["change"]
            case "code":
                return json.loads(self.printed)["code"]
        return str(getattr(self, name))

    def filled(self, given):
        if isinstance(given, dict):
            return {name: self.filled(value) for name, value in given.items()}
        return _PLACEHOLDER.sub(self.value_of, given)

    def daemons(self):
        found = (daemon_address(str(each / ".yggdrasil")) for each in (self.user, self.peer))
        return [address[1] for address in found if address]

    def measure(self, work):
        """`work` may return the resources that its process used."""
        before = {pid: harness.cpu_ms(pid) for pid in self.daemons()}
        for pid in before:
            Path(f"/proc/{pid}/clear_refs").write_text("5")  # Forgets the peak so far.
        start = time.perf_counter()
        cpu, peak = work() or (0, 0)
        taken = 1000 * (time.perf_counter() - start)
        for pid in self.daemons():
            cpu += harness.cpu_ms(pid) - before.get(pid, 0)
            peak = max(peak, harness.resident_mib(pid, "VmHWM"))
        return taken, cpu, peak * 2**20 / 1e6

    def run(self, arguments, marks="", stdin=""):
        env, cwd = (
            (homes.environment(self.peer), self.peer) if "p" in marks else (self.env, self.cwd)
        )
        reading, writing = pty.openpty() if "t" in marks else os.pipe()
        streams = {"stdin": subprocess.PIPE, "stdout": writing, "stderr": writing}
        process = subprocess.Popen([self.ygg, *arguments], env=env, cwd=cwd, **streams)
        os.close(writing)
        with process.stdin:
            process.stdin.write(stdin.encode())
        output = bytearray()
        with open(reading, "rb", 0) as file, suppress(OSError):  # How a terminal ends.
            while chunk := file.read(2**16):
                output += chunk
        _, status, used = os.wait4(process.pid, 0)
        process.returncode, self.printed = os.waitstatus_to_exitcode(status), output.decode()
        if process.returncode > ("1" in marks) or process.returncode < 0:
            raise RuntimeError(f"{arguments[:3]}: {process.returncode}: {self.printed[-600:]}")
        # A child's peak starts at ours, so one that is no higher tells nothing.
        is_known = used.ru_maxrss > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        return 1000 * (used.ru_utime + used.ru_stime), is_known * used.ru_maxrss / 1024

    def rest(self):
        """Until what the last step left for the background, such as a wipe, is done."""
        spent = None
        while spent is None or spent + 3 < sum(map(harness.cpu_ms, self.daemons())):
            spent = sum(map(harness.cpu_ms, self.daemons()))
            time.sleep(0.3)

    def close(self):
        for marks in ("1", "1p"):
            self.run(["stop"], marks)


def verbs(session):
    for marks, line in _LINE.findall(steps.VERBS):

        def prepare(marks=marks, line=line):
            return partial(session.run, list(map(session.filled, shlex.split(line))), marks)

        name = f"`ygg {line.replace('{scratch}/', '')}`" + ", on a terminal" * ("t" in marks)
        yield name, _REPEATS if "*" in marks else 1, prepare


def hooks(session):
    for event, case, payload in steps.HOOKS:

        def prepare(event=event, payload=payload):
            about = {"session_id": f"s{time.time_ns()}", "cwd": str(session.cwd)}
            stdin = json.dumps(about | session.filled(payload))
            return partial(session.run, ["hook", event], stdin=stdin)

        yield f"Hook `{event}`{case}", _REPEATS, prepare


def tools(session):
    def start():
        with StdioServer(session.env, command=[session.ygg]) as server:
            assert server.ask(request("tools/list"))["result"]

    os.chdir(session.cwd)
    yield "MCP server, first reply", _REPEATS, lambda: start
    with StdioServer(session.env, command=[session.ygg]) as server:
        for tool, given in steps.TOOLS:

            def prepare(tool=tool, given=given):
                return partial(_call_tool, server, tool, session.filled(given))

            yield f"Tool `{tool}` {' '.join(given.values())}".strip(), _REPEATS, prepare


def _call_tool(server, tool, given):
    assert server.call(tool, **given)


def views(session):
    def show(place):
        page.evaluate("(place) => (location.hash = `#/${place}`, settled())", place)
        assert not page.locator(".notice.bad, .toast.bad").count(), page.inner_text("main")

    def open_page():
        page.goto(url)
        page.wait_for_selector(".row .preview")

    def search(query):
        with page.expect_response("**/call/memories"):
            page.fill("[type=search]", query)
        page.evaluate("settled()")

    with chromium() as browser:
        page, url = browser.new_page(viewport=DESKTOP), ticket_url(session.client, project="repo0")
        page.add_init_script(_PAGE_HELPERS)
        yield "Page, first rows", 1, lambda: open_page
        for place in steps.VIEWS.split():
            yield f"Page `{place}`", 1, lambda place=place: partial(show, session.filled(place))
        yield "Page, a search", 1, lambda: partial(search, session.filled("{query}"))


def figures(session, only):
    session.run(["start"])
    for part in (hooks, tools, views, verbs):
        for name, times, prepare in part(session):
            if not re.search(only, name):
                continue
            try:
                runs = [session.measure(prepare()) for _ in range(times)]
            except (AssertionError, RuntimeError) as error:
                print(error, file=sys.stderr)
                yield name, _FAILED
                continue
            session.rest()
            yield (
                name,
                " / ".join(f"{statistics.median(each):,.0f}" for each in zip(*runs, strict=True)),
            )


def on_a_copy(folder, size, options, ygg):
    """A home holds its own paths, so it is built where it is used, and a copy is put aside."""
    work, kept = folder / str(size), folder / f"{size}.kept"
    subprocess.run(["rm", "-rf", work], check=True)
    if not kept.exists():
        # In a child, since a process that we start counts our own memory in its peak.
        with ProcessPoolExecutor(1) as pool:
            writer = homes.Writer(0, options.texts)
            pool.submit(homes.build, work / "laptop", size, writer, ygg).result()
        work.rename(kept)
    subprocess.run(["cp", "-a", kept, work], check=True)
    session = Session(work, ygg, homes.Writer(1, options.texts))
    try:
        yield from figures(session, options.only)
    finally:
        session.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=[1000, 100_000])
    parser.add_argument("--only", default="", help="only the rows whose name matches")
    parser.add_argument("--keep", type=Path, help="build the homes here, once")
    parser.add_argument("--texts", type=Path, help="the sets of `retrieval`, for real sentences")
    options = parser.parse_args()
    ygg = str(harness.installed_environment() / "bin" / "ygg")
    harness.isolate()
    table = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(HOME=scratch, YGG_AUTOSTART="off", YGG_MACHINE_NAME="laptop")
        for size in options.sizes:
            for name, cell in on_a_copy(
                (options.keep or Path(scratch)).resolve(), size, options, ygg
            ):
                table[name].append(cell)
                print(f"{size:,}: {name}: {table[name][-1]}", file=sys.stderr, flush=True)
    print("| ms / processor ms / MB |", *(f"{size:,} |" for size in options.sizes))
    print("|---|" + "--:|" * len(options.sizes))
    for name, cells in table.items():
        print(f"| {name} |", *(f"{cell} |" for cell in cells))
    return any(_FAILED in cells for cells in table.values())


if __name__ == "__main__":
    sys.exit(main())
