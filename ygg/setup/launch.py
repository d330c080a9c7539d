"""How other programs start this ygg: by an absolute path, and on this home."""

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from ygg.errors import YggError, explain
from ygg.system.home import Home
from ygg_sync import programs

DEFAULT_HOME = "~/.yggdrasil"
# Stopping a daemon can take 20 s.
_TIMEOUT_S = 60.0
_PLAIN_WORD = re.compile(r"[\w./:-]+")


def platform() -> str:
    return sys.platform


def command(*arguments: str) -> list[str]:
    """`-P` keeps a project's own `ygg.py` or `json.py` from being imported."""
    return [sys.executable, "-P", "-m", "ygg", *arguments]


def environment(home: Home) -> dict[str, str]:
    return {} if home.path == Home(DEFAULT_HOME).path else {"YGG_HOME": str(home.path)}


def shell_line(words: Sequence[str], variables: Mapping[str, str], *, bash: bool) -> str:
    """For a host's shell. On Windows that is PowerShell, unless it finds Git's `bash`."""
    if platform() == "win32":
        words = [word.replace("\\", "/") for word in words]
        if not (bash and git_bash()):
            settings = "".join(f"$env:{key}={_quoted(text)}; " for key, text in variables.items())
            quoted = [word if _PLAIN_WORD.fullmatch(word) else _quoted(word) for word in words]
            return settings + ("" if quoted[0] == words[0] else "& ") + " ".join(quoted)
    # Assigning before the command would be shorter, but not every login shell can.
    prefix = ["env", *(f"{key}={text}" for key, text in variables.items())] if variables else []
    return shlex.join([*prefix, *words])


def git_bash() -> str | None:
    """On Windows, the bash that Claude Code runs hooks in. A `bash` on the PATH may be WSL's."""
    git = programs.find("git")
    # git.exe is in `cmd`, `bin` or `mingw64/bin` of Git's folder.
    tops = [*Path(git).parents[1:3]] if git else []
    tops += [Path(folder, "Git") for folder in filter(None, [os.environ.get("PROGRAMFILES")])]
    chosen = os.environ.get("CLAUDE_CODE_GIT_BASH_PATH", "")
    return next(filter(os.path.isfile, [chosen, *(str(t / "bin/bash.exe") for t in tops)]), None)


def in_shell(line: str, *, bash: bool) -> list[str]:
    """The command with which a host runs a line from `shell_line`."""
    if platform() != "win32":
        return ["/bin/sh", "-c", line]
    if bash and (program := git_bash()):
        return [program, "-c", line]
    return ["powershell", "-NoProfile", "-Command", line]


def _quoted(word: str) -> str:
    return "'" + word.replace("'", "''") + "'"


def run(
    words: Sequence[str],
    *,
    timeout_s: float | None = _TIMEOUT_S,
    stdin: str = "",
    variables: Mapping[str, str] | None = None,
) -> subprocess.CompletedProcess[str]:
    """With its output captured. Raises YggError if it cannot start, or does not end in time."""
    try:
        return programs.run(
            words,
            stdin,
            timeout_s,
            encoding="utf-8",
            errors="replace",
            env={**os.environ, **(variables or {})},
        )
    except OSError as error:
        raise YggError(f"cannot run {explain(error)}") from None
    except subprocess.TimeoutExpired:
        raise YggError(f"`{shlex.join(words)}` did not end in {timeout_s:.0f} s") from None


def last_words(done: subprocess.CompletedProcess[str]) -> str:
    lines = (done.stderr.strip() or done.stdout.strip()).splitlines()
    return lines[-1].removeprefix("✗ ").rstrip(".") if lines else f"exit {done.returncode}"
