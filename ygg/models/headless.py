"""Asking for JSON through an agent's own headless command, in place of a model server."""

import json
import os
import re
import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from ygg.errors import explain
from ygg.models.chat import BadAnswer, ChatModel, Schema, Unavailable, json_in
from ygg.models.host_commands import LAUNCHES, Launch
from ygg.system.home import Home
from ygg.system.settings import Settings
from ygg.system.terminal import one_line
from ygg_sync import programs

SERVER, OWN_HOST = "server", "host"
# Each question starts a program and spends quota on its preamble, so few long ones cost less.
CONTEXT_TOKENS = 32768
# A daily job's PATH has none of these.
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
    def _launch(self) -> Launch:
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
