"""Syncing a store of this process through git, and looking at the result with real git."""

import os
import shutil
import socket
import socketserver
import subprocess
import threading
from contextlib import contextmanager

import pytest

from tests.support import platforms
from tests.support.mounts import with_empty_folder
from ygg.git_sync import visit
from ygg.git_sync.admission import ThisMachine
from ygg.git_sync.records import locate
from ygg.store.log.replica import StoreHoldings
from ygg_sync import change, digest, roster
from ygg_sync.git import encryption
from ygg_sync.git.layout import Layout, slot_of
from ygg_sync.space_keys import is_bookkeeping

PASSPHRASE = "nine kilns in a row"
_IDENTITY = {
    f"GIT_{role}_{part}": "t@example.com"
    for role in ("AUTHOR", "COMMITTER")
    for part in ("NAME", "EMAIL")
}


def git(folder, *arguments, given=b"", check=True):
    platforms.require("git")
    command = ["git", "-c", "safe.directory=*", "-C", folder, *arguments]
    done = subprocess.run(command, input=given, capture_output=True, env=os.environ | _IDENTITY)
    assert not (check and done.returncode), done.stderr
    return done.stdout.decode("latin-1")


def bare(path, *options):
    git(path.parent, "init", "--bare", "--template=", *options, path)
    return path


def every_object(repository):
    """Reachable or not, uncompressed."""
    return git(repository, "cat-file", "--batch-all-objects", "--batch")


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def bucket_files(repository):
    return git(repository, "ls-tree", "-r", "--name-only", "ygg").split()[1:]


def memory_files(repository):
    """Of a plain repository of `shared`: all but the roster's."""
    slot = Layout().slot(digest.bucket_of(roster.key_of("shared")))
    return [name for name in bucket_files(repository) if slot_of(name) != slot]


def without_bookkeeping(lines):
    return sorted(line for line in lines if not is_bookkeeping(change.parse(line).key))


def commit_files(repository, files, branch="ygg"):
    """A commit made by hand, on top of the branch if there is one."""
    has_tip = git(repository, "rev-parse", "-q", "--verify", branch, check=False)
    stream = f"commit refs/heads/{branch}\ncommitter t <t@example.com> 1 +0000\ndata 0\n".encode()
    stream += f"from {has_tip}".encode() if has_tip else b""
    for name, content in files.items():
        stream += b"M 100644 inline %s\ndata %d\n%s\n" % (name.encode(), len(content), content)
    git(repository, "fast-import", "--quiet", given=stream)


def notes(count, start=0):
    return [
        change.write(f"ygg_{number:032x}", 1, "n", {"content": f"note {number}"}).line
        for number in range(start, start + count)
    ]


def use_passphrase(monkeypatch):
    """At a cost that a test can pay many times."""
    monkeypatch.setattr(encryption, "COST", 10)
    monkeypatch.setenv("YGG_SYNC_PASSPHRASE", PASSPHRASE)


def attempt(local, place, *, replica=None, **options):
    """The result of one sync. The place's ending tells a `.bundle` and a synced `.folder`."""
    platforms.require("git")
    ending = str(place).rpartition(".")[2]
    location = locate(str(place), ending if ending in ("bundle", "folder") else "repo")
    request = visit.Request(location=location, **options)
    held = StoreHoldings(local.store)
    if replica:
        of = held.of
        held.of = lambda name: replica if name == replica.space else of(name)
    result = visit.sync(ThisMachine(local.home, local.context.settings, lambda: held), request)
    return result["repositories"][0]


def carry(local, place, **options):
    result = attempt(local, place, **options)
    assert result["error"] is None, result["error"]
    assert result["in_sync"] or options.get("dry_run"), result
    return result


def counts(result):
    return result["received"], result["sent"], result["deleted"]


@contextmanager
def running(server):
    thread = threading.Thread(target=server.serve_forever, args=(0.01,))
    thread.start()
    try:
        yield server.server_address[1]
    finally:
        server.shutdown()
        server.server_close()
        thread.join()


@contextmanager
def served(repository):
    """The URL of the repository behind git's own daemon, on loopback."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            options = ["--inetd", "--export-all", "--enable=receive-pack", "--log-destination=none"]
            command = ["git", "daemon", *options, f"--base-path={repository.parent}"]
            subprocess.run(command, stdin=self.request, stdout=self.request)

    with running(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)) as port:
        yield f"git://127.0.0.1:{port}/{repository.name}"


@contextmanager
def ssh_host(folder, monkeypatch):
    """A real sshd on loopback that git's ssh trusts. Yields its Gate; `gate.url(path)` names it."""
    sshd = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
    if not (sshd and os.name == "posix"):
        pytest.skip("needs sshd")
    folder.mkdir()
    for key in ("host", "user"):
        subprocess.run(
            ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True
        )
    (folder / "sshd").write_text(
        f"HostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\nStrictModes no\n"
        f"PasswordAuthentication no\nLogLevel QUIET\nSetEnv HOME={folder}\n"
    )
    (folder / "known").write_text("* " + (folder / "host.pub").read_text())
    (folder / "ssh").write_text(
        f"IdentityFile {folder}/user\nIdentitiesOnly yes\nIdentityAgent none\n"
        f"UserKnownHostsFile {folder}/known\nKexAlgorithms curve25519-sha256\n"
    )
    monkeypatch.setenv("GIT_SSH_COMMAND", f"ssh -F {folder}/ssh")
    prefix = with_empty_folder("/run/sshd") if os.geteuid() == 0 else []  # Root's sshd needs it.
    gate = Gate([*prefix, sshd, "-i", "-e", "-f", folder / "sshd"])
    with running(gate):
        yield gate


class Gate(socketserver.ThreadingTCPServer):
    """Hands each connection to a command. While `frozen`, it says nothing until the caller goes."""

    def __init__(self, command):
        super().__init__(("127.0.0.1", 0), None)
        self.command, self.frozen, self.opened, self.closed = command, False, 0, 0
        self._latest = None

    def drop(self):
        """Cuts the latest connection."""
        self._latest.shutdown(socket.SHUT_RDWR)

    def url(self, path):
        return f"ssh://127.0.0.1:{self.server_address[1]}{path}"

    def finish_request(self, request, _):
        self._latest = request
        self.opened += 1
        if self.frozen:
            while request.recv(4096):
                pass
        else:
            subprocess.run(self.command, stdin=request, stdout=request)
        self.closed += 1
