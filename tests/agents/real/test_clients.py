"""`ygg install`, then the real clients."""

import json
import sys
from pathlib import Path

import pytest

from tests.agents.real.world import HOSTS, MODEL, UNASKED, User, call
from tests.support.machine import eventually
from tests.support.samples import write
from tests.support.spaces import ACME, clone
from ygg.system.places.claude_folders import slug_of

pytestmark = [pytest.mark.hosts, pytest.mark.timeout(900)]

STATUS = "The glaze order form is half built"
LESSON = "Zirconia stilts crack when quenched in the tank"
QUESTION = "Why would zirconia stilts crack when quenched?"


def install(user, host):
    user.ygg("install", "--yes", "--host", host)
    if host == "codex":
        user.trust_codex_hooks()


@pytest.mark.parametrize("host", HOSTS)
def test_the_first_request_has_the_brief_the_prompts_memories_and_the_tools(user, host):
    # A home with an awkward name, which the client knows only from what was registered.
    user.env["YGG_HOME"] = str(user.home / "my 'own' störe")
    user.ygg("remember", STATUS, "--type", "project_status")
    user.ygg("remember", LESSON, "--type", "lesson", "--project", "foundry")
    install(user, host)
    del user.env["YGG_HOME"]

    first, second = user.ask(host, QUESTION, call(host, "ygg_search", query="glaze", json=True))
    assert first.count(STATUS) == 1
    assert first.count(LESSON) == 1
    assert "ygg_remember" in first
    assert second.count(STATUS) > 1
    assert not (user.home / ".yggdrasil").exists()
    assert user.run("git", "status", "--porcelain", "--ignored").out == ""


@pytest.mark.parametrize(
    ("saver", "reader"), [("claude", "gemini"), ("codex", "opencode"), ("kilo", "claude")]
)
def test_what_one_client_saves_another_recalls_on_a_linked_machine(world, saver, reader):
    laptop, desktop = User(world, "laptop"), User(world, "desktop")
    for user, host in ((laptop, saver), (desktop, reader)):
        user.ygg("config", "set", "sync_host", "127.0.0.1")
        install(user, host)
    desktop.ygg("link", laptop.ygg("link", "--json").json["code"])

    for (source, one), (target, other), text in (
        ((laptop, saver), (desktop, reader), LESSON),
        ((desktop, reader), (laptop, saver), "Soak porcelain bisque for an hour"),
    ):
        source.ask(one, "hi", call(one, "ygg_remember", content=text, type="lesson"))
        eventually(lambda text=text, target=target: text in target.ygg("list").out)
        assert {each["project"] for each in target.ygg("list", "--json").json} == {"kiln-shop"}
        before, after = target.ask(other, "hi", call(other, "ygg_recall", query=text.split()[1]))
        assert after.count(text) > before.count(text)


def test_claude_asks_the_running_server_beside_a_prompt_and_works_on_without_it(user):
    user.ygg("remember", LESSON, "--type", "lesson", "--project", "foundry")
    install(user, "claude")
    hooks = json.loads((user.home / ".claude/settings.json").read_text())["hooks"]
    assert hooks["UserPromptSubmit"][0]["hooks"][0]["type"] == "mcp_tool"
    user.ygg("config", "set", "autostart", "off")
    for verb in ("start", "stop"):
        user.ygg(verb)
        (request,) = user.ask("claude", QUESTION)
        assert request.count(LESSON) == 1
        assert "ygg_prompt_hook" not in request
    assert "ygg_prompt_hook" not in user.ask("claude", "hi")[0]
    assert LESSON not in user.ask("claude", QUESTION, options=["--strict-mcp-config"])[0]


def test_gemini_with_only_an_instruction_file_and_a_shell(user):
    (user.world.bin / "ygg").symlink_to(Path(sys.executable).with_name("ygg"))
    user.ygg("remember", STATUS, "--type", "project_status")
    user.ygg("remember", LESSON, "--type", "lesson", "--project", "foundry")
    user.ygg("export-native", "--out", "GEMINI.md")

    commands = ["ygg recall 'zirconia stilts'", "ygg remember 'Oil the hinge' --type fix"]
    shell = [{"name": "run_shell_command", "arguments": {"command": each}} for each in commands]
    first, second, _ = user.ask("gemini", "hi", *shell, options=["--approval-mode", "yolo"])
    assert STATUS in first
    assert "ygg recall" in first
    assert "ygg_recall" not in first
    assert LESSON not in first
    assert LESSON in second
    assert "Oil the hinge" in user.ygg("list", "--project", "kiln-shop").out


@pytest.mark.parametrize("host", HOSTS)
def test_a_finished_turn_reaches_the_distilling_model(user, host):
    user.ygg("config", "set", "distill_url", f"{MODEL}/v1")
    user.ygg("stophooks", "--host", host)
    if host == "codex":
        user.trust_codex_hooks()
    user.ask(host, f"{LESSON}, so from now on we let them cool in the kiln overnight. " * 30)
    question = user.world.folder / "distilled.json"
    eventually(lambda: question.exists() and LESSON in question.read_text())


def test_claudes_own_notes_are_seeded_into_the_project_that_wrote_them(user):
    write(user.home / ".claude/settings.json", '{"autoMemoryDirectory": "~/notes"}')
    user.ygg("config", "set", "distill_url", f"{MODEL}/v1")
    user.ygg("space", "new", "work", "--remote", ACME)
    user.project = clone(user.home / ("é" * 100) / ("x" * 100), "https://github.com/acme/payroll")
    note = {"file_path": str(user.home / "notes/pay.md"), "content": "---\nname: pay\n---\nMonthly"}
    user.ask("claude", "hi", {"name": "Write", "arguments": note}, options=UNASKED["claude"])
    assert (user.home / ".claude/projects" / slug_of(str(user.project))).is_dir()

    user.ygg("seed", "--yes")
    (memory,) = user.ygg("list", "--json").json
    assert (memory["project"], memory["space"]) == ("payroll", "work")
    assert "REDACTED" not in str(memory)


def test_kilo_gets_the_brief_once_beside_opencode_and_when_it_resumes(user):
    user.ygg("remember", STATUS, "--type", "project_status")
    user.ygg("install", "--yes", "--host", "kilo", "--host", "opencode")
    assert user.ask("kilo", "The codeword is marzipan")[0].count(STATUS) == 1
    user.run("kilo", "run", "--continue", "Go on")
    _, resumed = (user.world.folder / "requests.jsonl").read_text().split("\n")[:-1]
    assert (resumed.count(STATUS), "marzipan" in resumed) == (1, True)
    user.ygg("doctor")


def test_gemini_resumes_with_the_message_that_carried_the_brief(user):
    user.ygg("remember", STATUS, "--type", "project_status")
    install(user, "gemini")
    user.ask("gemini", "The codeword is marzipan")
    (resumed,) = user.ask("gemini", "Go on", options=["--resume", "latest"])
    assert "marzipan" in resumed


def test_doctor_agrees_with_codex_on_trust(user):
    def verdict():
        checks = user.ygg("doctor", "--json").json["checks"]
        return next(check["status"] for check in checks if check["name"] == "Codex hooks")

    assert "trust" in user.ygg("install", "--yes", "--host", "codex").out
    assert {hook["trustStatus"] for hook in user.codex_hooks()} == {"untrusted"}
    assert verdict() == "warning"
    user.trust_codex_hooks()
    assert verdict() == "ok"

    path = user.home / ".codex/hooks.json"
    edited = path.read_text().replace('"timeout": 10', '"timeout": 11')
    path.write_text(edited.replace('"timeout": 3', '"timeout": 2'))
    assert {hook["trustStatus"] for hook in user.codex_hooks()} == {"modified"}
    assert verdict() == "warning"


def test_clients_work_on_when_ygg_is_gone_and_after_uninstall(user):
    user.ygg("remember", STATUS, "--type", "project_status")
    changes = user.ygg("install", "--yes", "--json").json["changes"]
    user.trust_codex_hooks()
    for path in {Path(change["path"]) for change in changes}:
        path.write_text(path.read_text().replace(json.dumps(sys.executable)[1:-1], "/gone/python"))
    for host in HOSTS:
        assert STATUS not in user.ask(host, "hi")[0]

    user.ygg("uninstall", "--yes")
    for path in {Path(change["path"]) for change in changes}:
        assert not path.exists() or "/gone/python" not in path.read_text()
    for host in HOSTS:
        assert "ygg_recall" not in user.ask(host, "hi")[0]
