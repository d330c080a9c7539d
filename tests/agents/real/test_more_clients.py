"""`ygg install`, then the real Copilot CLI, Qwen Code, pi and Cline."""

import json

import pytest

from tests.agents.real.test_capture import CURE, NOTE, NUDGE
from tests.agents.real.test_clients import LESSON, QUESTION, STATUS
from tests.agents.real.test_handover import FAILING, TASK
from tests.agents.real.world import MODEL, MORE_HOSTS, World, call
from tests.support.machine import eventually

pytestmark = [pytest.mark.hosts, pytest.mark.timeout(900)]

_VARIABLES = {
    "COPILOT_OFFLINE": "true",
    "COPILOT_PROVIDER_BASE_URL": f"{MODEL}/v1",
    "COPILOT_MODEL": "mock",
    "OPENAI_BASE_URL": f"{MODEL}/v1",
    "OPENAI_API_KEY": "dummy",
    "OPENAI_MODEL": "mock",
    "PI_OFFLINE": "1",
}
_PROVIDER = {"baseUrl": f"{MODEL}/v1", "api": "openai-completions", "apiKey": "dummy"}
_CONFIGS = {
    ".qwen/settings.json": {
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False},
        "memory": {"enableManagedAutoMemory": False},
    },
    ".pi/agent/models.json": {"providers": {"mock": _PROVIDER | {"models": [{"id": "m"}]}}},
}
UNASKED = {"qwen": ["--approval-mode", "yolo"]}


@pytest.fixture
def world(tmp_path, more_clients):
    made = World(tmp_path, more_clients)
    yield made
    made.close()


def prepare(user, *hosts):
    user.env |= _VARIABLES
    for relative, config in _CONFIGS.items():
        (user.home / relative).parent.mkdir(parents=True)
        (user.home / relative).write_text(json.dumps(config))
    if "cline" in hosts:
        account = ["-p", "openai-compatible", "-k", "dummy", "-m", "mock", "-b", f"{MODEL}/v1"]
        user.run("cline", "auth", *account)
    user.ygg("install", "--yes", *(f"--host={host}" for host in hosts))


def shell(host, command):
    if host == "cline":
        return {"name": "run_commands", "arguments": {"commands": [command]}}
    name = "run_shell_command" if host == "qwen" else "bash"
    return {"name": name, "arguments": {"command": command, "description": "Run it"}}


def read(host, path):
    name, arguments = {
        "copilot": ("view", {"path": str(path)}),
        "qwen": ("read_file", {"file_path": str(path)}),
        "pi": ("read", {"path": str(path)}),
        "cline": ("read_files", {"files": [{"path": str(path)}]}),
    }[host]
    return {"name": name, "arguments": arguments}


def write(host, path, text):
    name, arguments = {
        "copilot": ("create", {"path": str(path), "file_text": text}),
        "qwen": ("write_file", {"file_path": str(path), "content": text}),
        "pi": ("write", {"path": str(path), "content": text}),
        "cline": ("editor", {"path": str(path), "new_text": text}),
    }[host]
    return {"name": name, "arguments": arguments}


@pytest.mark.parametrize("host", MORE_HOSTS)
def test_the_first_request_has_the_brief_the_prompts_memories_and_the_tools(user, host):
    # A home with an awkward name, which the client knows only from what was registered.
    user.env["YGG_HOME"] = str(user.home / "my 'own' störe")
    user.ygg("remember", STATUS, "--type", "project_status")
    user.ygg("remember", LESSON, "--type", "lesson", "--project", "foundry")
    prepare(user, host)
    del user.env["YGG_HOME"]

    first, second = user.ask(host, QUESTION, call(host, "ygg_search", query="glaze", json=True))
    assert (first.count(STATUS), first.count(LESSON), second.count(LESSON)) == (1, 1, 1)
    assert call(host, "ygg_remember")["name"] in first
    assert second.count(STATUS) > 1
    assert not (user.home / ".yggdrasil").exists()
    assert user.run("git", "status", "--porcelain", "--ignored").out == ""


@pytest.mark.parametrize("pair", [("copilot", "pi"), ("qwen", "cline")], ids="-".join)
def test_what_one_client_saves_another_recalls(user, pair):
    prepare(user, *pair)
    for (saver, reader), text in (
        (pair, LESSON),
        (pair[::-1], "Soak porcelain bisque for an hour"),
    ):
        user.ask(saver, "Say hi", call(saver, "ygg_remember", content=text, type="lesson"))
        assert text in user.ygg("list", "--project", "kiln-shop").out
        recall = call(reader, "ygg_recall", query=text.split()[1])
        before, after = user.ask(reader, "Say hi", recall)
        assert after.count(text) > before.count(text)


@pytest.mark.parametrize("hosts", [("vscode",), ("vscode", "copilot")], ids="-".join)
def test_copilot_gets_the_brief_once_with_vs_codes_hook(user, hosts):
    user.ygg("remember", STATUS, "--type", "project_status")
    prepare(user, *hosts)
    assert user.ask("copilot", "Say hi")[0].count(STATUS) == 1
    assert user.ask("copilot", "Go on", options=["--continue"])[0].count(STATUS) == 1


@pytest.mark.parametrize("host", MORE_HOSTS)
def test_the_next_request_has_the_fix_the_note_and_the_nudge(user, host):
    (cones := user.project / "cones.txt").write_text("06 04 02\n")
    error = "ModuleNotFoundError: No module named pyrometer"
    # On a busy machine, Qwen Code loses the output of a command that ends at once.
    (user.project / "fire.sh").write_text(f"echo '{error}' >&2; sleep 1; exit 3")
    cold = "echo 'error: kiln is cold'; sleep 1; exit 1"
    (user.project / "check.sh").write_text(f"test -f lit || {{ {cold}; }}")
    user.ygg("config", "set", "bootstrap_limit", "0")
    user.ygg("remember", NOTE, "--type", "lesson", "--about", cones.name)
    user.ygg("remember", f"On `{error}`, {CURE}", "--type", "fix", "--project", "foundry")
    prepare(user, host)

    check = shell(host, "sh check.sh")
    calls = [shell(host, "sh fire.sh"), check, read(host, cones), check]
    calls += [shell(host, "touch lit"), check]
    requests = user.ask(host, "Say hi", *calls, options=UNASKED.get(host, ()))
    assert [each.count(CURE) for each in requests] == [0, 1, 1, 1, 1, 1, 1]
    assert [each.count(NOTE) for each in requests] == [0, 0, 0, 1, 1, 1, 1]
    assert [each.count(NUDGE) for each in requests] == [0, 0, 0, 0, 0, 0, 1]


@pytest.mark.parametrize("host", MORE_HOSTS)
def test_a_conversation_leaves_a_hand_over_and_is_distilled(user, host):
    user.ygg("config", "set", "handover", "on")
    user.ygg("config", "set", "distill_url", f"{MODEL}/v1")
    user.ygg("remember", STATUS, "--type", "project_status")
    prepare(user, host)
    user.ygg("stophooks", "--host", host)
    calls = write(host, user.project / "relay.py", "on = 1\n"), shell(host, FAILING)
    user.ask(host, f"{TASK}. " * 8, *calls, options=UNASKED.get(host, ()))

    eventually(lambda: "The mock has answered" in user.ygg("handover").out)
    note = user.ygg("handover").out
    for said in (f"{host} on", f"Task: {TASK}", "Edited: relay.py", f"Last failed: {FAILING}"):
        assert said in note
    question = user.world.folder / "distilled.json"
    eventually(lambda: question.exists() and TASK in question.read_text())
    assert STATUS not in note + question.read_text()


def test_clients_work_on_when_ygg_is_gone(user):
    user.ygg("remember", STATUS, "--type", "project_status")
    prepare(user, *MORE_HOSTS)
    for change in user.ygg("uninstall", "--dry-run", "--json").json["changes"]:
        if path := change["path"] and user.home / change["path"]:
            path.write_text(path.read_text().replace("/bin/python", "/gone/python"))
    for host in MORE_HOSTS:
        assert STATUS not in user.ask(host, "Say hi")[0]
