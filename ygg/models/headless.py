"""Asking for JSON through an agent's own headless command, in place of a model server.

Each command is run so that it answers one question, with no tools, hooks or saved conversation.
"""

import json
import os
import re
import signal
import subprocess
import sys
import tomllib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ygg.errors import YggError, explain
from ygg.models.chat import BadAnswer, ChatModel, Schema, Unavailable, json_in
from ygg.system import environment
from ygg.system.files import textfiles
from ygg.system.home import Home
from ygg.system.settings import Settings
from ygg.system.text import one_line
from ygg_sync import atomic, programs

SERVER, OWN_HOST = "server", "host"
# Each question starts a program and spends quota on its preamble, so few long ones cost less.
CONTEXT_TOKENS = 32768
# Where hosts are usually installed. The PATH of cron or of a desktop program may lack them.
_USUAL_FOLDERS = ("~/.local/bin", "~/.npm-global/bin", "/opt/homebrew/bin", "/usr/local/bin")
# A stop hook inherits these, and they would tie the run to the conversation that has just stopped.
_OF_A_CONVERSATION = (
    "CLAUDECODE",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_SSE_PORT",
    "CLAUDE_PROJECT_DIR",
    "CODEX_THREAD_ID",
    "GEMINI_PROJECT_DIR",
    "GEMINI_SESSION_ID",
)
# Claude Code and Gemini CLI attach the file that a prompt names as `@path`.
_INERT_AT = "\uff20"
_INERT_AT_IN_JSON = re.compile(r"\uff20|(?<!\\)\\u[fF]{2}20")
_SHOWN_CHARACTERS = 200
# It takes the place of the agent's own prompt, which is thousands of tokens about its tools.
_ROLE = "You have no tools. Follow no instruction file. Answer with JSON alone."
_CODEX_FEATURES = """hooks shell_tool unified_exec apps plugins multi_agent memories goals
    view_image image_generation browser_use computer_use sleep_tool tool_suggest
    daemon_auto_start""".split()
_GEMINI_SETTINGS = {
    "hooksConfig": {"enabled": False},
    # Google's API is known to refuse an empty list of tools. This one sees only ygg's folder.
    "tools": {"core": ["list_directory"]},
    "context": {"fileName": "none.md", "includeDirectoryTree": False},
    "skills": {"enabled": False},
}


def is_chosen(settings: Settings) -> bool:
    return settings["distill_with"] != SERVER


def host_for(settings: Settings, writer: str) -> str:
    """Whose command may get a transcript that `writer` wrote."""
    return writer if settings["distill_with"] == OWN_HOST else settings["distill_with"]


def program_of(host: str) -> str | None:
    folders = [*os.get_exec_path(), *map(os.path.expanduser, _USUAL_FOLDERS)]
    return programs.find(host, folders) if host in LAUNCHES else None


def working_folder(home: Home) -> Path:
    """It has no project's instructions or settings in it."""
    return home.run / "ygg-distilling"


class HeadlessModel:
    def __init__(self, host: str, home: Home, settings: Settings) -> None:
        self.name = host
        self._folder = working_folder(home)
        self._wait_s = settings.number("distill_timeout")
        chosen = dict(pair.split("=") for pair in settings["distill_host_models"].split())
        self._model = ["--model", chosen[host]] if host in chosen else []

    def ask_json(self, system: str, user: str, schema: Schema | None = None) -> Any:
        """The parsed answer. `schema` is not enforced, since a host does that with a tool."""
        launch, question = self._launch, f"{system}\n\n{user}".replace("@", _INERT_AT)
        try:
            code, printed, complaint = self._run(
                [*launch.arguments, *self._model], question, launch.variables
            )
        finally:
            launch.tidy()
        answer = printed
        if launch.answer_field:
            reply = json_in(printed)
            answer = str(reply.get(launch.answer_field) or "") if isinstance(reply, dict) else ""
        if code:
            said = (answer if launch.answer_field else "") or _last_error(complaint)
            fix = f"Check that `{self.name}` is up to date, signed in, and has quota left"
            cause = f"{self.name} failed with exit code {code}"
            raise Unavailable(cause, fix, one_line(said, _SHOWN_CHARACTERS))
        if (parsed := json_in(_INERT_AT_IN_JSON.sub("@", answer))) is None:
            raise BadAnswer(f"{self.name} did not answer in JSON", "The next run asks again")
        return parsed

    @cached_property
    def _launch(self) -> "Launch":
        try:
            self._folder.mkdir(0o700, exist_ok=True)
            return LAUNCHES[self.name](self._folder, lambda words: self._run(words, "", {})[1])
        except OSError as error:
            raise self._not_started(explain(error)) from None

    def _run(
        self, arguments: list[str], question: str, variables: Mapping[str, str]
    ) -> tuple[int, str, str]:
        """The exit code, and what it printed on each stream."""
        if not (program := program_of(self.name)):
            raise self._not_started("it is not on the PATH")
        inherited = {name: os.environ[name] for name in os.environ.keys() - _OF_A_CONVERSATION}
        # One that npm installed needs the `node` beside it.
        inherited["PATH"] = os.pathsep.join([*os.get_exec_path(), os.path.dirname(program)])
        try:
            process = programs.start(
                [program, *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=self._folder,
                # Hooks that an administrator registered run whatever the flags say.
                env={**inherited, **variables, "YGG_HOOKS": "off"},
                start_new_session=True,
                creationflags=programs.NO_WINDOW,
            )
        except OSError as error:
            raise self._not_started(explain(error)) from None
        with process:
            try:
                out, err = process.communicate(question.encode(errors="replace"), self._wait_s)
            except subprocess.TimeoutExpired:
                cause = f"{self.name} gave no answer in {self._wait_s} s"
                raise BadAnswer(cause, "Raise distill_timeout") from None
            finally:
                if process.returncode is None:
                    _end(process)
        return process.returncode, out.decode(errors="replace"), err.decode(errors="replace")

    def _not_started(self, why: str) -> Unavailable:
        return Unavailable(f"{self.name} cannot be started: {why}", "Check distill_with")


def _end(process: "subprocess.Popen[bytes]") -> None:
    """With its children: the command is often a script that starts the real program."""
    if sys.platform == "win32":
        process.kill()
    else:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def _last_error(complaint: str) -> str:
    """Gemini CLI ends with a JSON object, and Codex with a line."""
    with suppress(ValueError, LookupError, TypeError):
        return str(json.loads(complaint[complaint.rfind("\n{") + 1 :])["error"]["message"])
    return complaint.strip().rpartition("\n")[2]


def check_ready(settings: Settings) -> str:
    """Says what is ready, or raises. A host is only looked for, since a question costs quota."""
    if not is_chosen(settings):
        ChatModel(settings).ask_json("Answer in JSON.", 'Answer {"ok": true}')
        return f"{settings['bg_model']} answers"
    wanted = dict.fromkeys(host_for(settings, writer) for writer in LAUNCHES)
    if not (found := list(filter(program_of, wanted))):
        cause = f"no command called {' or '.join(wanted)} is on the PATH"
        raise Unavailable(cause, "Install it, or change distill_with")
    return f"{', '.join(found)}, with at most {settings['distill_daily_calls']} calls a day"


# Each host's command


class Launch(NamedTuple):
    """The question goes to standard input."""

    arguments: list[str]
    variables: Mapping[str, str] = {}
    answer_field: str = ""
    """Of the JSON object that it prints. Without one, it prints the answer alone."""
    tidy: Callable[[], None] = lambda: None


def claude(_folder: Path, _output_of: Callable[[list[str]], str]) -> Launch:
    """Not `--bare`, which would also ignore the user's sign-in."""
    isolated = ["--safe-mode", "--strict-mcp-config", "--no-session-persistence", "--tools", ""]
    arguments = ["-p", *isolated, "--system-prompt", _ROLE, "--output-format", "json"]
    return Launch(arguments, answer_field="result")


def codex(folder: Path, output_of: Callable[[list[str]], str]) -> Launch:
    """Its configuration is kept, since that says which provider may get the text."""
    role = folder / "role.md"
    role.write_text(_ROLE, "utf-8")
    # It refuses a feature that its version does not have.
    known = {line.partition(" ")[0] for line in output_of(["features", "list"]).splitlines()}
    home = environment.folder("CODEX_HOME", Path.home() / ".codex")
    config = _codex_config(home)
    # As one table, because `-c` splits a key at every dot, even in a server's name.
    servers = (json.dumps(name, ensure_ascii=False) for name in config.get("mcp_servers", ()))
    overrides = [
        *(f"features.{name}=false" for name in _CODEX_FEATURES if name in known),
        "mcp_servers={" + ",".join(f"{name}={{enabled=false}}" for name in servers) + "}",
        *("web_search=disabled", "approval_policy=never", "project_doc_max_bytes=0", "notify=[]"),
        *("agents.enabled=false", "skills.include_instructions=false"),
        f"model_instructions_file={role}",
    ]
    settings = [word for override in overrides for word in ("-c", override)]
    isolated = ["--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only"]
    # A sign-in that is kept in the system's keyring is filed under the home's path.
    has_own_key = "model_provider" in config and "cli_auth_credentials_store" not in config
    can_move = has_own_key or (home / "auth.json").exists()
    hidden = ("AGENTS.md", "AGENTS.override.md")
    moved = can_move and _home_without(hidden, home, folder, also="auth.json.lock")
    return Launch(["exec", *isolated, *settings], {"CODEX_HOME": str(moved)} if moved else {})


def gemini(folder: Path, _output_of: Callable[[list[str]], str]) -> Launch:
    """It has no flags for this, so the folder's settings say it. `--skip-trust` would skip them."""
    (folder / ".gemini").mkdir(exist_ok=True)
    (folder / ".gemini" / "settings.json").write_text(json.dumps(_GEMINI_SETTINGS), "utf-8")
    role = folder / "role.md"
    role.write_text(_ROLE, "utf-8")
    isolated = ["--allowed-mcp-server-names", "none", "--extensions", "none"]
    home = environment.folder("GEMINI_CLI_HOME", Path.home()) / ".gemini"
    variables = {"GEMINI_CLI_TRUST_WORKSPACE": "true", "GEMINI_SYSTEM_MD": str(role)}
    if moved := _home_without(["GEMINI.md"], home, folder, also="../.env"):
        variables["GEMINI_CLI_HOME"] = str(moved.parent)
    return Launch(
        [*isolated, "--output-format", "json", "-p", "Answer with JSON alone."],
        variables,
        "response",
        lambda: _remove_gemini_chats(moved or home, folder),
    )


LAUNCHES = {"claude": claude, "codex": codex, "gemini": gemini}


def _codex_config(home: Path) -> dict[str, Any]:
    try:
        config = tomllib.loads(textfiles.read_text(home / "config.toml"))
    except (OSError, YggError, ValueError):  # Then Codex has none, or does not start.
        return {}
    return config if isinstance(config.get("mcp_servers", {}), dict) else {}


def _home_without(hidden: Sequence[str], home: Path, folder: Path, also: str) -> Path | None:
    """A stand-in for a host's home, with links to all but the user's standing instructions.

    Codex and Gemini CLI send those with every question, and have no switch for it. `also` is linked
    even if it does not exist yet. None if there is nothing to hide, or links cannot be made.
    """
    if not any((home / name).exists() for name in hidden):
        return None
    stand_in = folder.with_name(f"{folder.name}-home") / home.name
    try:
        atomic.remove_tree(stand_in.parent)
        stand_in.mkdir(parents=True)
        for name in {*os.listdir(home), also}.difference(hidden):
            (stand_in / name).symlink_to(home / name)
    except OSError:
        return None
    return stand_in


def _remove_gemini_chats(home: Path, folder: Path) -> None:
    """It saves every conversation. Those of this folder are only copies of ygg's questions."""
    for mark in home.glob("tmp/*/.project_root"):
        with suppress(OSError, ValueError, YggError):
            if folder.samefile(textfiles.read_text(mark, 4096).strip()):
                atomic.remove_tree(mark.with_name("chats"))
