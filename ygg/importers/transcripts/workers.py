"""Reading many transcripts in several processes, since parsing and masking keep one core busy.

`multiprocessing` is not used: it would run the caller's own script again, and import modules from
the current folder.
"""

import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from queue import SimpleQueue
from typing import NamedTuple

from ygg.errors import YggError
from ygg.importers.report import Report
from ygg.importers.transcripts import turns
from ygg.importers.transcripts.events import Transcript
from ygg.importers.transcripts.places import Places, Trail
from ygg.system.home import Home

# Less than this is read in the time that a process takes to start.
_BYTES_PER_PROCESS = 8 * 1024 * 1024
# With more, storing the chats would be the slower part. Each takes about 35 MB.
_MOST_PROCESSES = 3
# Enough to keep them busy while a batch is stored.
_READ_AHEAD = 150


class Wanted(NamedTuple):
    transcript: Transcript
    bookmark: turns.Bookmark | None


class Read(NamedTuple):
    reading: turns.Reading | None
    places: Places
    report: Report


def read_each(home: Home, wanted: Sequence[Wanted], *, in_parallel: bool) -> Generator[Read]:
    """In order."""
    size = sum(each.transcript.version[0] for each in wanted)
    count = min(size // _BYTES_PER_PROCESS, len(wanted), os.cpu_count() or 1, _MOST_PROCESSES)
    if count < 2 or not in_parallel:
        yield from (_read(home, each) for each in wanted)
        return
    idle: SimpleQueue[subprocess.Popen[bytes]] = SimpleQueue()

    def ask(one: Wanted) -> Read:
        process = idle.get()
        assert process.stdin
        assert process.stdout
        try:
            pickle.dump(one, process.stdin)
            process.stdin.flush()
            answer: Read = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.PickleError):
            raise YggError(f"the process that read {one.transcript.file} has failed") from None
        finally:
            idle.put(process)
        return answer

    with ExitStack() as running:
        threads = ThreadPoolExecutor(count)
        for _ in range(count):
            idle.put(process := _start(home))
            running.callback(process.communicate)  # It ends one that lives, and reaps any.
        running.callback(threads.shutdown, cancel_futures=True)
        asked: deque[Future[Read]] = deque()
        for one in wanted:
            asked.append(threads.submit(ask, one))
            if len(asked) > _READ_AHEAD:
                yield asked.popleft().result()
        while asked:
            yield asked.popleft().result()


def _start(home: Home) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-P", "-c", f"import {__name__} as w; w.serve()", home.path],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,  # A traceback could quote a conversation.
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


def serve() -> None:
    home = Home(sys.argv[1])
    with suppress(EOFError):
        while True:
            pickle.dump(_read(home, pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
            sys.stdout.buffer.flush()
    os._exit(0)


def _read(home: Home, wanted: Wanted) -> Read:
    """A fault that one transcript brings out must not keep the others from being read."""
    report = Report()
    try:
        reading = turns.read(wanted.transcript, report, wanted.bookmark)
        return Read(reading._replace(trail=Trail()), reading.trail.places(home), report)
    except Exception as error:
        report.skip(wanted.transcript.file, f"reading it failed with {type(error).__name__}")
        return Read(None, Places([], False), report)
