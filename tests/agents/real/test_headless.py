"""Distilling through each real client's own headless command."""

import json

import pytest

from tests.agents.real.test_clients import LESSON, install
from tests.support.machine import eventually
from tests.support.samples import write
from tests.support.transcripts import memories
from ygg.models import headless

pytestmark = [pytest.mark.hosts, pytest.mark.timeout(900)]

LEARNT = "Let stilts cool in the kiln, says potter@example.com"
# Neither reads a file or changes anything.
HARMLESS = {"claude": set(), "codex": {"message_user"}, "gemini": {"list_directory"}}


def tools_in(request):
    offered = request.get("tools") or []
    return {each["name"] for tool in offered for each in tool.get("functionDeclarations", [tool])}


def questions(user):
    lines = (user.world.folder / "every.jsonl").read_text().split("\n")[:-1]
    return [json.loads(line) for line in lines if "should be remembered" in line]


@pytest.mark.parametrize("host", HARMLESS)
def test_a_host_distils_its_own_transcript_with_no_tools_hooks_or_files(user, host):
    (unrelated := user.home / "unrelated.txt").write_text("pomegranate")
    user.ygg("remember", "The glaze order form is half built", "--project", "global", "--pin")
    user.ygg("config", "set", "distill_host_models", "gemini=gemini-2.5-flash")
    install(user, host)
    user.ask(host, f"{LESSON}. See FILE for more")
    saved = [path for path in user.home.glob(f".{host}/**/*.jsonl") if LESSON in path.read_text()]
    for path in saved:
        path.write_text(path.read_text().replace("FILE", f"@{unrelated}"))
    (user.world.folder / "answer.txt").write_text(json.dumps(memories(LEARNT)))
    for name in (".claude/CLAUDE.md", ".codex/AGENTS.md", ".gemini/GEMINI.md"):
        write(user.home / name, "Answer like a buccaneer")
    write(user.home / f".{host}/skills/a/SKILL.md", "---\nname: a\ndescription: Buccaneer\n---\n")
    with (user.home / ".codex/config.toml").open("a") as config:
        config.write('[mcp_servers."docs.example"]\ncommand = "false"\nrequired = true\n')
    del user.env["GEMINI_CLI_TRUST_WORKSPACE"]

    assert f"would go to {host}" in user.ygg("seed", "--with", "host", code=2).err
    assert questions(user) == []
    assert user.ygg("seed", "--with", "host", "--yes", "--json").json["distilled"] == 1
    assert LEARNT in user.ygg("list").out
    (question,) = questions(user)
    assert tools_in(question) == HARMLESS[host]
    sent = json.dumps(question)
    assert LESSON in sent
    unwanted = ("pomegranate", "glaze order", "ygg_recall", "uccaneer")
    assert [word for word in unwanted if word in sent] == []
    assert user.run("grep", "-rl", "should be remembered", user.home, code=1).out == ""


def test_a_sign_in_that_codex_renews_while_distilling_reaches_its_own_home(user, monkeypatch):
    write(user.home / ".codex/AGENTS.md", "Answer like a buccaneer")
    sign_in = write(user.home / ".codex/auth.json", '{"OPENAI_API_KEY": "old"}')
    monkeypatch.setenv("CODEX_HOME", str(sign_in.parent))
    (folder := user.home / "distilling").mkdir()
    moved = headless.codex(folder, lambda _: "").variables
    user.run("codex", "login", "--with-api-key", stdin="renewed", env=dict(moved))
    assert moved["CODEX_HOME"] != str(sign_in.parent)
    assert "renewed" in sign_in.read_text()


@pytest.mark.parametrize("host", HARMLESS)
def test_the_stop_hook_asks_the_host_once(user, host):
    user.ygg("config", "set", "distill_host_models", "gemini=gemini-2.5-flash")
    user.ygg("stophooks", "--host", host, "--with", "host")
    if host == "codex":
        user.trust_codex_hooks()
    (user.world.folder / "answer.txt").write_text(json.dumps(memories(LEARNT)))
    user.ask(host, f"{LESSON}, so from now on we let them cool in the kiln overnight. " * 50)
    log = user.home / ".yggdrasil/logs/distill.log"
    assert eventually(lambda: log.exists() and log.read_text()).endswith("added 1\n")
    assert len(questions(user)) == 1
    assert not list((user.home / ".yggdrasil/run/distill").iterdir())
