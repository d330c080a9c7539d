"""Remotes, through git's own servers on loopback."""

import base64
import os
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from tests.support.machine import eventually
from tests.support.repositories import (
    attempt,
    bare,
    carry,
    commit_files,
    counts,
    git,
    notes,
    running,
    served,
    ssh_host,
)
from ygg.git_sync import visit
from ygg.git_sync.admission import ThisMachine
from ygg.git_sync.records import GitHome
from ygg.store.log.replica import StoreHoldings
from ygg_sync.git.location import repository_at, without_credentials
from ygg_sync.git.media import remote
from ygg_sync.git.media.remote import Remote

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs sh")


def script(path, body):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def http_host(stick):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.headers["Authorization"] != f"Basic {base64.b64encode(b'me:sesame').decode()}":
                self.wfile.write(b"HTTP/1.0 401 No\r\nWWW-Authenticate: Basic\r\n\r\n")
                return
            path, _, query = self.path.partition("?")
            variables = {
                "GIT_PROJECT_ROOT": str(stick.parent),
                "GIT_HTTP_EXPORT_ALL": "1",
                "REMOTE_USER": "me",
                "PATH_INFO": path,
                "QUERY_STRING": query,
                "REQUEST_METHOD": self.command,
                "CONTENT_TYPE": self.headers["Content-Type"] or "",
            }
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            reply = subprocess.check_output(
                ["git", "http-backend"], input=body, env=os.environ | variables
            )
            self.wfile.write(b"HTTP/1.0 200 OK\r\n" + reply)

        do_POST = do_GET

    with running(ThreadingHTTPServer(("127.0.0.1", 0), Handler)) as port:
        yield f"127.0.0.1:{port}"


def test_http_uses_the_users_credentials_and_never_shows_them(a, b, http_host, scratch_home):
    a.save("kiln")
    assert "credentials" in attempt(a, f"http://{http_host}/memory.git")["error"]
    wrong = attempt(a, f"http://me:barley@{http_host}/memory.git")
    assert wrong["error"]
    assert "barley" not in str(wrong)
    carry(a, f"http://me:sesame@{http_host}/memory.git")
    assert "sesame" not in str(a.repositories())
    helper = "!f() { echo username=me; echo password=sesame; }; f"
    git(scratch_home, "config", "--global", "credential.helper", helper)
    assert counts(carry(b, f"http://{http_host}/memory.git")) == (1, 0, 0)


def test_ssh_is_the_users_own_and_their_hooks_and_signing_stay_out(
    a, b, stick, tmp_path, scratch_home, monkeypatch, passphrase
):
    ssh = script(tmp_path / "ssh", f'env >> {tmp_path}/seen; for last; do :; done; sh -c "$last"')
    monkeypatch.setenv("GIT_SSH", str(ssh))
    hooks = script(tmp_path / "hooks" / "reference-transaction", f"echo $GIT_DIR >> {tmp_path}/ran")
    settings = {
        "core.hooksPath": hooks.parent,
        "push.gpgSign": "true",
        "user.useConfigOnly": "true",
        "transfer.fsckObjects": "true",
        "safe.bareRepository": "explicit",
    }
    for name, value in settings.items():
        git(scratch_home, "config", "--global", name, value)
    a.save("kiln")
    carry(a, f"me@localhost:{stick}", encrypt=True)
    assert counts(carry(b, f"ssh://localhost{stick}")) == (1, 0, 0)
    assert "kilns" not in (tmp_path / "seen").read_text()
    assert "work" not in (tmp_path / "ran").read_text()


def test_a_rejected_push_says_why_and_keeps_what_was_received(a, b, stick, url):
    a.save("kiln")
    carry(a, url)
    script(stick / "hooks" / "pre-receive", "echo over quota >&2; exit 1")
    b.save("glaze")
    result = attempt(b, url)
    assert "over quota" in result["error"]
    assert (counts(result), result["in_sync"]) == ((1, 0, 0), False)
    assert b.repositories()[0]["in_sync"] is False


@pytest.mark.parametrize("rewrites", [False, True])
def test_the_loser_of_a_race_takes_the_winners_changes(a, b, url, stick, monkeypatch, rewrites):
    key = a.save("old")
    carry(a, url)
    a.delete(id=key) if rewrites else a.save("from a")
    b.save("from b")
    publish = Remote.publish

    def overtaken(remote, commit):
        monkeypatch.setattr(Remote, "publish", publish)
        carry(b, url)
        return publish(remote, commit)

    monkeypatch.setattr(Remote, "publish", overtaken)
    assert counts(carry(a, url)) == (1, 1, rewrites)
    carry(b, url)
    assert a.texts() == b.texts() == (["from b"] if rewrites else ["from a", "from b", "old"])


def test_other_branches_stay_there_and_out_of_the_cache(a, b, tmp_path):
    stick = bare(tmp_path / "code.git", "--object-format=sha256")
    commit_files(stick, {"kiln.py": b"import walrus\n"}, "main")
    main = git(stick, "rev-parse", "main").strip()
    a.save("kiln")
    with served(stick) as url:
        carry(a, url)
        assert counts(carry(b, url)) == (1, 0, 0)
    assert git(stick, "rev-parse", "main").strip() == main
    assert "missing" in git(
        GitHome(a.home).cache_of(url), "cat-file", "--batch-check", given=main.encode()
    )


def test_a_fetch_brings_only_the_difference_and_a_bad_cache_is_replaced(a, b, url):
    a.take(notes(300))
    carry(a, url)
    carry(b, url)
    cache = GitHome(b.home).cache_of(url)
    before = set(cache.glob("objects/pack/*.pack"))
    a.save("one more")
    carry(a, url)
    carry(b, url)
    (small,) = set(cache.glob("objects/pack/*.pack")) - before
    large = max(before, key=lambda path: path.stat().st_size)
    assert small.stat().st_size * 5 < large.stat().st_size
    large.unlink()
    a.save("and another")
    carry(a, url)
    assert counts(carry(b, url)) == (1, 0, 0)


@pytest.mark.parametrize(
    ("given", "kind"),
    [
        ("git@example.com:me/m.git", "remote"),
        ("nas:m.git", "remote"),
        ("https://example.com/m", "remote"),
        ("./a:b", "folder"),
        ("E:\\ygg.git", "folder"),
        ("FILE:///media/m.git", "folder"),
    ],
)
def test_a_location_is_read_as_git_reads_it(given, kind):
    assert repository_at(given).kind == kind


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("https://token@example.com/m", "https://example.com/m"),
        ("ssh://me:p@ss@example.com/m", "ssh://me@example.com/m"),
        ("ssh://git@example.com:22/m@2", "ssh://git@example.com:22/m@2"),
    ],
)
def test_credentials_are_cut_from_what_is_shown(given, shown):
    assert without_credentials(given) == shown


@pytest.mark.parametrize("transport", ["git", "ssh", "http"])
def test_an_empty_sha256_repository_takes_a_first_sync(a, b, stick, tmp_path, request, transport):
    shutil.rmtree(stick)
    bare(stick, "--object-format=sha256")
    url = {
        "git": lambda: request.getfixturevalue("url"),
        "ssh": lambda: request.getfixturevalue("sshd").url(stick),
        "http": lambda: f"http://me:sesame@{request.getfixturevalue('http_host')}/memory.git",
    }[transport]()
    a.save("kiln")
    assert counts(carry(a, url)) == (0, 1, 0)
    assert counts(carry(b, url)) == (1, 0, 0)


@pytest.fixture
def sshd(tmp_path, monkeypatch):
    with ssh_host(tmp_path / "sshd", monkeypatch) as gate:
        yield gate


@pytest.mark.parametrize("prompts", ["none", "terminal"])
def test_a_frozen_ssh_is_given_up_and_ended(a, stick, sshd, monkeypatch, prompts):
    monkeypatch.setattr("ygg_sync.git.media.remote._TYPING_S", 0)
    a.context.settings.set("sync_timeout", "1")
    sshd.frozen = True
    request = visit.Request(location=repository_at(sshd.url(stick)), prompts=prompts)
    result = visit.sync(
        ThisMachine(a.home, a.context.settings, lambda: StoreHoldings(a.store)), request
    )
    assert "did not answer for 1 seconds" in result["repositories"][0]["error"]
    eventually(lambda: sshd.closed == sshd.opened)


def test_a_command_may_take_any_time_while_it_reports_progress(monkeypatch):
    """Each chunk of output moves the clock on by most of the patience, and nothing else does."""
    clock, read = [1.0], os.read

    def slow_read(*arguments):
        chunk = read(*arguments)
        if threading.current_thread() is not threading.main_thread() and chunk:
            clock[0] += 0.03
        return chunk

    monkeypatch.setattr(os, "read", slow_read)
    monkeypatch.setattr(remote, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    ticks = r"for n in 1 2 3 4 5 6; do printf 'Receiving objects: %s%%\r' $n >&2; sleep .05; done"
    done = remote.run_watched({"args": ["sh", "-c", f"{ticks}; echo fatal: no >&2"]}, 0.1, 0)
    assert (done.returncode, done.stderr) == (0, b"fatal: no")
