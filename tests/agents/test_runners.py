"""The recipes of docs/runners.md, run as they stand there."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.machine import PATIENCE_S, YGG, eventually
from tests.support.repositories import bare, every_object, git, served, ssh_host
from tests.support.ssh import script
from ygg import Client
from ygg.client import lifecycle
from ygg.system.home import Home
from ygg_sync.locks import is_held

pytestmark = pytest.mark.needs("git")

ROOT = Path(__file__).parents[2]
DEVCONTAINER, CI_JOB, CLOUD_SETUP, CLOUD_END, AT_HOME = re.findall(
    r"(?ms)^```(?:sh|json)\n(.*?)^```", (ROOT / "docs" / "runners.md").read_text("utf-8")
)
KNOWN, PRIVATE = "The kiln needs a night to cool", "My own kiln is in the shed"


class Runner:
    """A new user with default settings, whose checkout is the project `api`."""

    def __init__(self, folder, origin, **variables):
        self.user, self.checkout = folder / "user", folder / "api"
        (self.user / ".claude").mkdir(parents=True)
        (self.user / ".gitconfig").write_text("[user]\nname = t\nemail = t@example.com\n")
        git(folder, "clone", "-b", "main", origin, "api")
        script(folder / "bin" / "ygg", f'exec {shlex.join(YGG)} "$@"')
        agent = shlex.join([sys.executable, "-m", "tests.support.runners"])
        script(folder / "bin" / "claude", f'PYTHONPATH={shlex.quote(str(ROOT))} exec {agent} "$@"')
        self.env = os.environ | {"HOME": str(self.user), "PATH": f"{folder}/bin:/usr/bin:/bin"}
        self.env |= {"YGG_AUTOSTART": "", "YGG_DEBUG": "", **variables}
        self.home = Home(self.user / ".yggdrasil")

    def run(self, commands, *, code=0, **variables):
        done = subprocess.run(
            ["sh", "-ec", commands],
            cwd=self.checkout,
            env=self.env | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=3 * PATIENCE_S,
        )
        assert done.returncode == code, done.stderr
        return done.stdout + done.stderr


@pytest.fixture
def origin(tmp_path):
    git(tmp_path, "init", "-b", "main", "code")
    git(tmp_path / "code", "commit", "--allow-empty", "-m", "Start")
    git(tmp_path / "code", "push", bare(tmp_path / "api.git"), "main")
    return tmp_path / "api.git"


@pytest.fixture
def url(origin):
    with served(origin) as address:
        yield address


@pytest.fixture
def new_runner(tmp_path, origin):
    made = []

    def make(**variables):
        made.append(Runner(tmp_path / f"runner{len(made)}", origin, **variables))
        return made[-1]

    yield make
    for each in made:
        lifecycle.stop(each.home)
        eventually(lambda home=each.home: not is_held(home.run / "send-worker.lock"))


@pytest.fixture
def member(new_home):
    client = Client(new_home("member"))
    client.remember(PRIVATE, project="diary")
    client.remember(KNOWN, project="api")
    client.new_space(name="team")
    client.move_project("api", "team")
    return client


def placed(client):
    return {each["content"]: (each["project"], each["space"]) for each in client.list(limit=0)}


def team_of(client):
    return next(each for each in client.spaces() if each["name"] == "team")


def test_a_devcontainer(member, new_runner, origin, url):
    member.sync_repositories(repo=origin, space="team")
    recipe = json.loads(DEVCONTAINER)
    container = new_runner(**dict.fromkeys(recipe["containerEnv"], url))
    for step in ("postCreateCommand", "postStartCommand", "postStartCommand"):
        container.run(recipe[step])
    said = container.run("claude", TASK="Glaze twice")
    assert KNOWN in said
    assert "Glaze twice" in every_object(origin) or "Run `ygg sync`" in said
    eventually(lambda: "Glaze twice" in every_object(origin))
    member.sync_repositories()
    assert placed(member)["Glaze twice"] == ("api", "team")


def test_ci_jobs_with_a_deploy_key(member, new_runner, tmp_path, monkeypatch):
    member.sync_repositories(repo=(memory := bare(tmp_path / "memory.git")), space="team")
    with ssh_host(tmp_path / "sshd", monkeypatch) as sshd:
        monkeypatch.delenv("GIT_SSH_COMMAND")
        secrets = {
            "MEMORY_REPO": sshd.url(memory),
            "DEPLOY_KEY": (tmp_path / "sshd" / "user").read_text().strip(),
            "KNOWN_HOSTS": (tmp_path / "sshd" / "known").read_text().strip(),
            "TMPDIR": str(tmp_path),
        }
        job = new_runner(**secrets)
        said = job.run(CI_JOB, TASK="Glaze twice\nglobal: Wear gloves\nweb: Cache the tiles")
        assert (KNOWN in said, PRIVATE in said, job.home.has_daemon()) == (True, False, False)

        script(memory / "hooks" / "pre-receive", "exit 1")
        said = new_runner(**secrets).run(CI_JOB, TASK="Sand the foot", code=1)
        assert "it rejected the push" in said
    member.sync_repositories()
    assert placed(member) == {
        PRIVATE: ("diary", "shared"),
        KNOWN: ("api", "team"),
        "Glaze twice": ("api", "team"),
        "Wear gloves": ("global", "team"),
        "Cache the tiles": ("web", "team"),
    }
    team = team_of(member)
    assert (team["machines"], team["waiting"]) == ([], {})
    assert member.leave_space("team", dry_run=True)["kept_by"] == [str(memory)]
    for project in ("global", "web"):
        assert member.remember("Mine", project=project)["space"] == "shared"


def test_a_cloud_agent_that_cannot_push(member, new_runner, origin, url):
    member.sync_repositories(repo=url, space="team")
    rule = script(origin / "hooks" / "update", '[ "$1" != refs/heads/ygg ]')
    cloud = new_runner()
    cloud.run(f"git checkout -b work; git remote set-url origin {url}")
    assert "in sync with" in cloud.run(CLOUD_SETUP)
    assert KNOWN in cloud.run("claude", TASK="Glaze twice\nglobal: Wear gloves")
    cloud.run("ygg remember 'Only for this sandbox' --project scratch")
    cloud.run("ygg space move scratch local --yes")
    assert "it rejected the push" in cloud.run("ygg sync", code=1)

    member.remember("Saved at home meanwhile", project="api")
    rule.rename(aside := origin / "rule")
    member.sync_repositories()
    aside.rename(rule)
    assert "not in sync with" in cloud.run("ygg sync --fetch-only")
    assert "meanwhile" in cloud.run("ygg list")
    cloud.run(CLOUD_END)
    [name] = git(origin, "ls-tree", "-r", "--name-only", "work").split()
    left = git(origin, "show", f"work:{name}")
    assert not any(text in left for text in (KNOWN, "meanwhile", "sandbox", "member:"))

    rule.unlink()
    home, before = new_runner(YGG_HOME=str(member.home.path), YGG_AUTOSTART="off"), placed(member)
    assert "added 2," in home.run(f"git checkout work; {AT_HOME}")
    after = before | {"Glaze twice": ("api", "team"), "Wear gloves": ("global", "team")}
    assert placed(member) == after
    assert "added 0," in home.run(AT_HOME)
    assert len(member.list(limit=0)) == len(after)
    cloud.run("ygg sync --fetch-only")
    assert "wrote 0 changes" in cloud.run("ygg export --space team --unsent --out later.jsonl")


def test_a_home_in_use_cannot_become_a_runner(member, ygg, tmp_path):
    member.sync_repositories(repo=(memory := bare(tmp_path / "memory.git")), space="team")
    ygg("remember", "Mine")
    refusal = ygg("sync", "--repo", memory, "--space", "team", "--runner", code=2)
    assert "holds nothing else" in refusal.err
    assert "team" not in ygg("space", "list").out


def test_an_export_of_the_unsent_never_replaces_a_fuller_one(member, tmp_path):
    member.sync_repositories(repo=bare(tmp_path / "memory.git"), space="team")
    member.export(backup := tmp_path / "team.jsonl", space="team")
    with pytest.raises(Exception, match="would lack 1 of its memories"):
        member.export(backup, space="team", unsent=True)
    assert KNOWN in backup.read_text()
