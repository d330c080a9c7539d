"""Users of the real clients, in a namespace that has only loopback and a mock model."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.cli import Result

VERSIONS = {
    "@anthropic-ai/claude-code": "2.1.358",
    "@openai/codex": "0.177.3",
    "@google/gemini-cli": "0.72.0",
    "opencode-ai": "1.19.5",
    "@kilocode/cli": "7.7.7",
    "@anthropic-ai/mcpb": "2.1.2",
}
HOSTS = ("claude", "codex", "gemini", "opencode", "kilo")
# Installed apart, so that a test of the first five does not wait for these.
MORE_VERSIONS = {
    "@github/copilot": "1.0.102",
    "@qwen-code/qwen-code": "0.24.4",
    "@earendil-works/pi-coding-agent": "1.10.0",
    "cline": "3.0.76",
}
MORE_HOSTS = ("copilot", "qwen", "pi", "cline")
_PORT = 8000
MODEL = f"http://127.0.0.1:{_PORT}"
_PATIENCE_S = 280
_TOOL_PREFIX = {
    "claude": "mcp__yggdrasil__",
    "codex": "mcp__yggdrasil.",
    "gemini": "mcp_yggdrasil_",
    "opencode": "yggdrasil_",
    "kilo": "yggdrasil_",
    "copilot": "yggdrasil-",
    "qwen": "mcp__yggdrasil__",
    "pi": "mcp__yggdrasil__",
    "cline": "yggdrasil__",
}
_HEADLESS = {
    "claude": ["--allowedTools", "mcp__yggdrasil,mcp__plugin_ygg_yggdrasil", "-p"],
    "codex": ["exec"],
    "gemini": ["-m", "gemini-2.5-flash", "-p"],
    "opencode": ["run"],
    "kilo": ["run"],
    "copilot": ["--allow-all-tools", "-p"],
    "qwen": ["-p"],
    "pi": ["--model", "mock/m", "-p"],
    "cline": ["--act"],
}
# Lets each client run a command without asking. Codex's own sandbox cannot start inside ours.
UNASKED = {
    "claude": ["--allowedTools", "Bash,Read,Write,Agent"],
    "codex": ["--sandbox", "danger-full-access"],
    "gemini": ["--approval-mode", "yolo"],
    "opencode": [],
    "kilo": [],
}
_VARIABLES = {
    "LANG": "C.UTF-8",
    "ANTHROPIC_BASE_URL": MODEL,
    "GOOGLE_GEMINI_BASE_URL": MODEL,
    **dict.fromkeys(("ANTHROPIC_API_KEY", "GEMINI_API_KEY", "MOCK_KEY"), "dummy"),
    **dict.fromkeys(("GEMINI_CLI_TRUST_WORKSPACE", "npm_config_offline"), "true"),
    **dict.fromkeys(
        """CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC DISABLE_TELEMETRY DISABLE_AUTOUPDATER
        OPENCODE_DISABLE_AUTOUPDATE OPENCODE_DISABLE_MODELS_FETCH OPENCODE_DISABLE_DEFAULT_PLUGINS
        OPENCODE_DISABLE_LSP_DOWNLOAD KILO_DISABLE_AUTOUPDATE KILO_DISABLE_MODELS_FETCH
        KILO_DISABLE_DEFAULT_PLUGINS KILO_DISABLE_LSP_DOWNLOAD KILO_DISABLE_SESSION_INGEST
        KILO_DISABLE_PRESENCE""".split(),
        "1",
    ),
    "KILO_TELEMETRY_LEVEL": "off",
}
_PROVIDER = {
    "npm": "@ai-sdk/openai-compatible",
    "options": {"baseURL": f"{MODEL}/v1", "apiKey": "dummy"},
    "models": {"m": {}},
}
_CONFIGS = {
    ".codex/config.toml": f"""\
model = "mock"  # not a real one
model_provider = "mock"
check_for_update_on_startup = false

[analytics]
enabled = false

[model_providers.mock]
name = "mock"
base_url = "{MODEL}/v1"
env_key = "MOCK_KEY"
wire_api = "responses"
""",
    ".gemini/settings.json": """\
{
  // The key is a dummy.
  "security": {"auth": {"selectedType": "gemini-api-key"}},
  "privacy": {"usageStatisticsEnabled": false},
  "general": {"enableAutoUpdate": false}
}
""",
    **dict.fromkeys(
        (".config/opencode/opencode.jsonc", ".config/kilo/kilo.jsonc"),
        "// For the mock.\n"
        + json.dumps({"model": "mock/m", "provider": {"mock": _PROVIDER}}, indent=2),
    ),
}


def call(host, tool, **arguments):
    return {"name": _TOOL_PREFIX[host] + tool, "arguments": arguments}


class World:
    """Closing it ends every process in it, since it has process ids of its own."""

    def __init__(self, folder, clients):
        self.folder = folder
        self.bin = folder / "bin"
        self.bin.mkdir()
        for name in (*HOSTS, *MORE_HOSTS, "mcpb"):
            # Two of Cline's packages claim its name, and a second `npm install` drops the link.
            folder_of_programs = "cline/bin" if name == "cline" else ".bin"
            if (program := clients / "node_modules" / folder_of_programs / name).exists():
                (self.bin / name).symlink_to(program)
        (self.bin / "node").symlink_to(shutil.which("node"))
        # No user manager, whatever the machine has.
        (self.bin / "systemctl").symlink_to(shutil.which("false"))
        isolate = ["--map-root-user", "--net", "--pid", "--mount-proc", "--fork", "--kill-child"]
        model = [sys.executable, Path(__file__).with_name("model.py"), folder, str(_PORT)]
        self._holder = subprocess.Popen(
            ["unshare", *isolate, "sh", "-c", 'ip link set lo up && "$@"; exit', "sh", *model],
            env={"PATH": "/usr/bin:/bin:/usr/sbin:/sbin", "LANG": "C.UTF-8"},
            stdout=subprocess.PIPE,
        )
        assert self._holder.stdout.readline() == b"ready\n"

    def close(self):
        self._holder.kill()
        self._holder.communicate()

    def entering(self, cwd):
        pid = self._holder.pid
        spaces = ["--user", "--net", "--mount", f"--pid=/proc/{pid}/ns/pid_for_children"]
        return ["nsenter", "-t", str(pid), *spaces, "--preserve-credentials", "env", "-C", cwd]


class User:
    """A scratch HOME with the clients set up for the mock, and a project in it."""

    def __init__(self, world, name):
        self.world = world
        self.home = world.folder / name
        self.project = self.home / "kiln-shop"
        self.project.mkdir(parents=True)
        self.env = {**_VARIABLES, "HOME": str(self.home), "PATH": f"{world.bin}:/usr/bin:/bin"}
        for relative, text in _CONFIGS.items():
            (self.home / relative).parent.mkdir(parents=True)
            (self.home / relative).write_text(text)
        self.run("git", "init", "--quiet")

    def command(self, *words):
        return [*self.world.entering(self.project), *map(str, words)]

    def run(self, *words, code=0, stdin="", env=None):
        done = subprocess.run(
            self.command(*words),
            env=self.env | (env or {}),
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=_PATIENCE_S,
        )
        return Result(done.returncode, done.stdout, done.stderr).expect(code)

    def ygg(self, *arguments, **options):
        return self.run(sys.executable, "-P", "-m", "ygg", *arguments, **options)

    def ask(self, host, prompt, *calls, options=()):
        """Each request that the model got, as text."""
        log = self.world.folder / "requests.jsonl"
        log.write_text("")
        (self.world.folder / "calls.json").write_text(json.dumps(calls))
        done = self.run(host, *options, *_HEADLESS[host], prompt)
        requests = log.read_text().split("\n")[:-1]
        assert len(requests) == len(calls) + 1, done
        return requests

    def codex_hooks(self):
        """What Codex itself says about each hook."""
        return self._ask_codex("hooks/list", cwds=[str(self.project)])["data"][0]["hooks"]

    def trust_codex_hooks(self):
        """With the request that its review screen sends."""
        state = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in self.codex_hooks()}
        edit = {"keyPath": "hooks.state", "value": state, "mergeStrategy": "upsert"}
        self._ask_codex("config/batchWrite", edits=[edit])
        assert {hook["trustStatus"] for hook in self.codex_hooks()} == {"trusted"}

    def _ask_codex(self, method, **params):
        client = {"name": "test", "version": "1"}
        messages = [
            {"id": 1, "method": "initialize", "params": {"clientInfo": client}},
            {"method": "initialized"},
            {"id": 2, "method": method, "params": params},
        ]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(self.command("codex", "app-server"), env=self.env, **pipes) as server:
            server.stdin.writelines(json.dumps(message) + "\n" for message in messages)
            server.stdin.flush()
            reply = next(each for each in map(json.loads, server.stdout) if each.get("id") == 2)
        assert "result" in reply, reply
        return reply["result"]
