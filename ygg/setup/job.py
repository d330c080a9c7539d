"""What a service manager runs: the hidden verb `ygg job HOME NAME [ARGUMENTS]`.

Task Scheduler can neither set a variable nor keep a log, so all managers leave both to this.
A manager has none of a shell's variables, so a job gets those that were kept when it was set up.
"""

import json
import os
import runpy
import sys
import time
from contextlib import suppress
from pathlib import Path

from ygg.system.home import Home
from ygg_sync import atomic

DAEMON = "daemon"


def last_run_file(home: Home, name: str) -> Path:
    return home.run / f"job-{name}.json"


def variables_file(home: Home, name: str) -> Path:
    return home.path / "jobs" / f"{name}.variables"


def main(folder: str, name: str, *arguments: str) -> int:
    os.environ.update(YGG_HOME=folder, YGG_NONINTERACTIVE="1")
    home = Home()
    home.create()
    with suppress(OSError, ValueError, TypeError):
        os.environ.update(json.loads(variables_file(home, name).read_bytes()))
    os.chdir(home.path)
    if name == DAEMON:
        _send_output_to(home.log)
        # A client has started a daemon already. Exit 0, or the manager would keep retrying.
        if home.has_daemon():
            return 0
        code = _run("ygg.daemon", ())
        return 0 if home.has_daemon() else code
    # A verb's output can hold memory text, which no log may.
    _send_output_to(Path(os.devnull))
    code = _run("ygg", arguments)
    atomic.replace(last_run_file(home, name), json.dumps([time.time(), code]).encode())
    return code


def _run(module: str, arguments: tuple[str, ...]) -> int:
    sys.argv = ["ygg", *arguments]
    try:
        runpy.run_module(module, run_name="__main__")
    except SystemExit as ended:
        if isinstance(ended.code, str):
            print(ended.code, file=sys.stderr)
            return 1
        return ended.code or 0
    return 0


def _send_output_to(path: Path) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, atomic.PRIVATE_FILE)
    for standard in (1, 2):
        os.dup2(descriptor, standard)
    # pythonw.exe starts with no streams at all.
    sys.stdin = open(os.devnull)  # noqa: SIM115
    sys.stdout = sys.stderr = os.fdopen(descriptor, "w", buffering=1, encoding="utf-8")
