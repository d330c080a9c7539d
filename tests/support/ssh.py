"""Another machine's ygg, behind a real sshd or a script."""

import os
import shlex
import shutil
import subprocess
import tempfile
from contextlib import contextmanager

from tests.support.machine import YGG, eventually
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


@contextmanager
def agent_with(*keys):
    """The variables of a login whose real ssh agent holds these keys."""
    with tempfile.TemporaryDirectory() as folder:  # A socket's path must be short.
        login = {"SSH_AUTH_SOCK": f"{folder}/agent"}
        command = ["ssh-agent", "-D", "-a", login["SSH_AUTH_SOCK"]]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as agent:
            try:
                eventually(lambda: os.path.exists(login["SSH_AUTH_SOCK"]))
                for key in keys:
                    subprocess.run(["ssh-add", "-q", key], env=os.environ | login, check=True)
                yield login
            finally:
                agent.terminate()
