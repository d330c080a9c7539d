"""What single hosts need: their own forms, instruction files and scripts."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.setup.test_doctor import examine, failures
from ygg.agents import hosts as described
from ygg.cli.admin import install
from ygg.setup.hosts import locations, registration

NODE = shutil.which("node")
EXAMINE = install._examine
RULES = ".config/zed/AGENTS.md"


def test_one_description_is_all_that_a_new_host_needs(ygg, desk, monkeypatch):
    hooks = described.CommandHooks("hooks.json", (described.Trigger(described.START, "Begin"),))
    server = described.Server(("servers.json",), "tools")
    new = described.Description("loom", "Loom", ("${LOOM:-~/.loom}",), server, hooks=hooks)
    monkeypatch.setattr(locations, "HOSTS", (new,))
    (desk.user / ".loom").mkdir()
    ygg("install", "--no-service")
    assert list(desk.read(".loom/servers.json")["tools"]) == ["yggdrasil"]
    (group,) = desk.read(".loom/hooks.json")["hooks"]["Begin"]
    assert group["hooks"][0]["command"].endswith("hook session-start --host loom")
    ygg("uninstall")
    assert desk.files() == {}


def test_vs_codes_hook_and_programs_of_the_same_name_are_no_hosts(ygg, desk):
    for name in ("pi", "zed"):
        (desk.bin / name).touch(0o755)
    desk.has("vscode")
    ygg("install", "--no-service")
    assert [host.key for host in locations.all_hosts() if host.is_found()] == ["vscode"]


def test_copilot_and_vs_code_come_and_go_apart(ygg, desk):
    ygg("hooks", "--host", "vscode")
    before = desk.files()
    ygg("install", "--no-service", "--host", "copilot")
    ygg("uninstall", "--host", "copilot")
    assert desk.files() == before


def test_kiros_hooks_cannot_block_a_prompt(ygg, desk, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/gone/python")
    ygg("hooks", "--host", "kiro")
    config = desk.read(".kiro/hooks/ygg.json")
    assert config["version"] == "v1"
    assert [hook["trigger"] for hook in config["hooks"]] == ["SessionStart", "UserPromptSubmit"]
    for hook in config["hooks"]:
        subprocess.run(hook["action"]["command"], shell=True, check=True, capture_output=True)
    monkeypatch.setattr(sys, "executable", "/moved/python")
    assert len(ygg.json("redeploy")["changes"]) == 2
    assert b"/gone" not in desk.files()[".kiro/hooks/ygg.json"]


@pytest.mark.parametrize("content", [b"", b"{}", b'{"hooks": {}}\n'])
def test_a_file_that_had_no_version_loses_it_again(ygg, desk, content):
    desk.write(".cursor/hooks.json", content)
    ygg("hooks")
    assert desk.read(".cursor/hooks.json")["version"] == 1
    ygg("unhooks")
    assert desk.files() == {".cursor/hooks.json": content}


def test_on_windows_no_line_is_written_for_an_unknown_shell(ygg, desk):
    desk.manager.pretend("win32")
    ygg("hooks", "--host", "kiro", "--host", "zed", "--host", "qwen")
    assert desk.files().keys() == {
        ".kiro/steering/ygg.md",
        "AppData/Roaming/Zed/AGENTS.md",
        ".qwen/settings.json",
    }
    (group,) = desk.read(".qwen/settings.json")["hooks"]["SessionStart"]
    assert group["hooks"][0]["shell"] == "powershell"


@pytest.mark.parametrize(("system", "folder"), [("darwin", ".config"), ("linux", "xdg")])
def test_zed_follows_the_xdg_folder_only_on_linux(ygg, desk, monkeypatch, system, folder):
    desk.manager.pretend(system)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(desk.user / "xdg"))
    ygg("hooks", "--host", "zed")
    assert desk.files().keys() == {f"{folder}/zed/AGENTS.md"}


def test_cursor_is_asked_for_failed_commands_too(ygg, desk):
    ygg("hooks", "--host", "cursor")
    (hook,) = desk.read(".cursor/hooks.json")["hooks"]["postToolUseFailure"]
    assert (hook["matcher"], " hook tool " in hook["command"]) == ("Shell", True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["", "\n", "Café", "# Mine\r\n\r\n- Café\r\n"])
def test_an_instruction_file_gets_its_bytes_back(ygg, desk, text, encoding):
    path = desk.write(RULES, text.encode(encoding))
    ygg("hooks")
    assert "ygg_bootstrap" in path.read_text(encoding)
    assert ygg.json("hooks")["changes"] == []
    ygg("unhooks")
    assert desk.files() == {RULES: text.encode(encoding)}


def test_what_the_user_adds_to_a_file_that_ygg_made_stays(ygg, desk):
    ygg("hooks", "--host", "zed")
    path = desk.user / RULES
    path.write_bytes(path.read_bytes().replace(b"Never", b"Always") + b"Be brief.\n")
    ygg("redeploy")
    assert registration.TEACHING in path.read_text()
    ygg("uninstall")
    assert desk.files() == {RULES: b"Be brief.\n"}


def test_an_exported_block_and_broken_marks_are_left_alone(ygg, desk):
    desk.has("zed")
    ygg.remember("Oil the hinge")
    ygg("export-native", "--out", str(desk.user / RULES))
    exported = desk.files()
    ygg("hooks")
    ygg("uninstall")
    assert desk.files() == exported
    desk.write(RULES, "<!-- ygg:begin -->\nMine")
    assert "marks on line 1" in ygg("hooks", code=1).err
    assert desk.files() == {RULES: b"<!-- ygg:begin -->\nMine"}


def test_doctor_checks_each_part_and_only_warns_of_cursors_new_hook(ygg, desk, monkeypatch):
    desk.has("zed", "kiro", "pi", "cursor")
    ygg("install", "--no-service")
    monkeypatch.setattr(install, "_examine", EXAMINE)
    monkeypatch.setattr("ygg.setup.doctor.agents.run_hook", lambda *_, **__: "")
    (desk.user / RULES).unlink()
    (desk.user / ".pi/agent/extensions/ygg.js").unlink()
    cursor = desk.read(".cursor/hooks.json")
    del cursor["hooks"]["beforeSubmitPrompt"]
    desk.write(".cursor/hooks.json", json.dumps(cursor))
    checks = examine(ygg, 1)
    assert failures(checks) == {
        "Zed instructions": "Run `ygg hooks --host zed`",
        "pi hooks": "Run `ygg hooks --host pi`",
    }
    assert checks["Kiro hooks"]["detail"] == "SessionStart, UserPromptSubmit"
    assert checks["Cursor hooks"]["detail"] == "not registered for beforeSubmitPrompt"


@pytest.mark.skipif(not NODE, reason="needs Node.js")
@pytest.mark.parametrize(
    ("host", "has"), [("kilo", "server"), ("pi", "call"), ("cline", "setup"), ("opencode", "")]
)
def test_each_script_loads_and_exports_what_its_host_looks_for(ygg, desk, host, has):
    ygg("hooks", "--host", host)
    ygg("stophooks", "--host", host)
    sources = [content for name, content in desk.files().items() if name.endswith(".js")]
    assert len(sources) == 2
    paths = [desk.write(f"{number}.mjs", source) for number, source in enumerate(sources)]
    member = f"default.{has}" if has else "Ygg"
    look = "".join(f"console.log(typeof (await import('{p.as_uri()}')).{member});" for p in paths)
    printed = subprocess.check_output([NODE, "--input-type=module", "-e", look], text=True)
    assert printed.split() == ["function", "function"]
