"""Another machine's ygg, behind a real sshd or a script."""

import os
import shlex
import shutil
from contextlib import contextmanager

from tests.support.machine import YGG
from tests.support.repositories import ssh_host


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def install(folder, machine):
    """A `ygg` for that machine's home."""
    own = [f"{name}={value}" for name, value in machine.env.items() if name.startswith("YGG_")]
    return script(folder / "ygg", f'exec env {shlex.join([*own, *YGG])} "$@"')


@contextmanager
def ssh_server(scratch, monkeypatch):
    """Its user's home is `scratch/"sshd"`. The `ssh` on PATH knows it as `server`."""
    folder = scratch / "sshd"
    with ssh_host(folder, monkeypatch) as gate:
        with (folder / "ssh").open("a") as config:
            config.write(f"Hostname 127.0.0.1\nPort {gate.server_address[1]}\n")
        script(scratch / "bin" / "ssh", f'exec {shutil.which("ssh")} -F {folder}/ssh "$@"')
        monkeypatch.setenv("PATH", f"{scratch}/bin:{os.environ['PATH']}")
        yield gate
