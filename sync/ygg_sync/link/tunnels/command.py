"""The command that reaches another machine's `ygg link --stdio`, and why it may fail."""

import os
import re
import shlex
from pathlib import Path

import msgspec

from ygg_sync import atomic, logins, programs
from ygg_sync.link.errors import LinkError, LinkRefusal, NeedsTerminal, SetupNeeded

_STDIO = "ygg link --stdio"
# Where uv, pipx, Homebrew, Nix and version managers put it. A login shell is the last resort.
_USUAL_FOLDERS = (
    "$HOME/.local/bin:$HOME/bin:/opt/homebrew/bin:/usr/local/bin:/home/linuxbrew/.linuxbrew/bin"
    ":$HOME/.nix-profile/bin:$HOME/.local/share/mise/shims:$HOME/.asdf/shims:$HOME/.pyenv/shims"
)
# One line with no single quote, so that fish and csh pass it on as sh does.
_SEARCH = (
    f'PATH="$PATH:{_USUAL_FOLDERS}"; command -v ygg >/dev/null && exec {_STDIO}; '
    f'exec "${{SHELL:-sh}}" -l -c "{_STDIO}"'
)
# A person's settings for a login must not apply to a connection that stays open unseen.
_SSH_OPTIONS = (
    "ConnectTimeout=10",
    "ClearAllForwardings=yes",
    "ControlMaster=no",
    "ControlPersist=no",  # Otherwise ssh hides what a jump host says.
    "ForwardAgent=no",
    "ForwardX11=no",
    "RemoteCommand=none",
)
_MAX_CHARACTERS = 4096
_SSH_FAILED, _NOT_FOUND = 255, 127
_MISSING = re.compile(
    r"\b(ygg|sh)\b.*(not found|no such file|not recognized)|unknown command.*ygg", re.IGNORECASE
)
_WANTS_PERSON = re.compile(
    r"permission denied \(|password|passphrase|terminal is required|authentication fail"
    r"|user presence|touch your|agent refused",
    re.IGNORECASE,
)
_INSTALL = "in a clone of ygg there, run `uv tool install .` or `pipx install .`"
_BY_HAND = "On a terminal, `ygg link --ssh` and `ygg link --sync` can ask you"


class NotInstalled(SetupNeeded):
    """Another way to look for ygg may still find it."""


class Command(msgspec.Struct, frozen=True):
    shown: str
    words: list[str]
    is_ssh: bool
    folder: str
    variables: dict[str, str]

    @classmethod
    def ssh(cls, host: str) -> "Command":
        if not re.fullmatch(r"[^\s-]\S{0,511}", host) or not host.isprintable():
            raise LinkRefusal("--ssh takes one host, as in user@server. Options go in ssh's config")
        return cls._found(f"ssh {host}", ["ssh", host], is_ssh=True)

    @classmethod
    def prefix(cls, text: str) -> "Command":
        """Split as a shell would, though none is run."""
        if len(text) > _MAX_CHARACTERS or "\0" in text:
            raise LinkRefusal(f"the command is text of at most {_MAX_CHARACTERS} characters")
        try:
            words = shlex.split(text.replace("\\", "\\\\") if os.name == "nt" else text)
        except ValueError as error:
            raise LinkRefusal(f"the command cannot be read: {str(error).lower()}") from None
        if not words:
            raise LinkRefusal("the command is empty. Try --via 'docker exec -i NAME'")
        return cls._found(text.strip(), [os.path.expanduser(words[0]), *words[1:]], is_ssh=False)

    @classmethod
    def _found(cls, shown: str, words: list[str], *, is_ssh: bool) -> "Command":
        if not (program := programs.find(words[0])):
            raise LinkRefusal(f"{words[0]!r} is not a program on this machine's PATH")
        return cls(shown, [program, *words[1:]], is_ssh, os.getcwd(), logins.variables())

    def attempts(self, *, prompts: bool) -> list[list[str]]:
        """Each is tried if the one before finds no ygg. Windows and some images have no sh."""
        if not self.is_ssh:
            return [[*self.words, *_STDIO.split()], [*self.words, "sh", "-c", _SEARCH]]
        options = [*_SSH_OPTIONS, *([] if prompts else ["BatchMode=yes"])]
        program, host = self.words
        start = [program, "-T", *(word for each in options for word in ("-o", each)), host]
        return [[*start, f"sh -c '{_SEARCH}'"], [*start, _STDIO]]

    def environment(self, *, prompts: bool) -> dict[str, str]:
        """Without ygg's own variables, which would lead a local prefix back to this home."""
        inherited = {name: each for name, each in os.environ.items() if not name.startswith("YGG_")}
        if prompts:
            return inherited
        # A jump host's ssh does not get BatchMode, and could open a window to ask.
        return inherited | logins.restored(self.variables) | {"SSH_ASKPASS_REQUIRE": "never"}

    def failure(self, exit_code: int | None, said: str) -> LinkError:
        """`said` is the end of its output. No exit code means that it ran out of time."""
        lines = logins.causes(said)
        last = "".join(filter(str.isprintable, lines[-1]))[:200] if lines else ""
        name, recent = f"`{self.shown}`", "\n".join(lines[-3:])
        if re.search(r"(no such option|unrecognized arguments).*--stdio", said, re.IGNORECASE):
            return SetupNeeded("the ygg there is too old for this. Run `ygg update` there")
        if exit_code == _NOT_FOUND or (exit_code != _SSH_FAILED and _MISSING.search(recent)):
            return NotInstalled(f"{name} finds no ygg there. To install it, {_INSTALL}")
        if "IDENTIFICATION HAS CHANGED" in said:
            return SetupNeeded(f"the host's key has changed. Run {name} to see more")
        if "Host key verification failed" in said:
            return NeedsTerminal(f"ssh does not know the host's key yet. Run {name} once")
        if "Too many authentication failures" in last:
            return NeedsTerminal(
                f"{name} offered too many keys ({last}). In ssh's config, name the right one for "
                "that host with IdentityFile, and set IdentitiesOnly"
            )
        if _WANTS_PERSON.search(last):
            return NeedsTerminal(
                f"{name} wants a password or a touch, or has no key that fits ({last}). The daemon "
                f"never asks: give it a key that needs neither. {_BY_HAND}"
            )
        if logins.was_refused(recent):
            return SetupNeeded(f"{name} was refused ({last}). Run {name} to see more")
        if exit_code is None:
            slow = f"{name} did not start ygg in time"
            waits = f"{slow}: it may wait for a touch, which the daemon never asks for. {_BY_HAND}"
            return NeedsTerminal(waits) if self.is_ssh else LinkError(slow)
        return LinkError(f"{name} ended with exit code {exit_code}" + (f": {last}" if last else ""))


def hand_over(command: Command, folder: Path) -> str:
    """For the daemon. It goes by a file, so that the API's token alone cannot run a command."""
    name = os.urandom(16).hex()
    folder.mkdir(atomic.PRIVATE_FOLDER, parents=True, exist_ok=True)
    atomic.replace(handed_file(folder, name), msgspec.json.encode(command))
    return name


def handed_file(folder: Path, name: str) -> Path:
    if not re.fullmatch("[0-9a-f]{32}", name):
        raise LinkRefusal("a command is given by `ygg link`, on the daemon's own machine")
    return folder / f"command-{name}.json"


def handed(folder: Path, name: str) -> Command:
    try:
        return msgspec.json.decode(handed_file(folder, name).read_bytes(), type=Command)
    except (OSError, msgspec.DecodeError):
        raise LinkRefusal("a command is given by `ygg link`, on the daemon's own machine") from None
