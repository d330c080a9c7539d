"""Stand-ins for the service managers, so that no test ever reaches the machine's own."""

import os

import pytest

from ygg.setup import launch

# Records each call, and remembers which jobs are enabled as files in `enabled`.
_SCRIPT = r"""#!/bin/sh
here=${0%/*}
echo "${0##*/} $*" >> "$here/calls"
if [ -f "$here/refuse" ]; then
    read -r word < "$here/refuse"
    case " $* " in *"$word"*) echo "refused by the stand-in" >&2; exit 1;; esac
fi
[ "$1" = --user ] && shift
case "${0##*/} $1" in
    "systemctl enable") : > "$here/enabled/$2";;
    "systemctl disable") rm -f "$here/enabled/$3";;
    "systemctl is-enabled") [ -f "$here/enabled/$2" ];;
    "launchctl bootstrap") name=${3##*/}; : > "$here/enabled/${name%.plist}";;
    "launchctl bootout") rm "$here/enabled/${2##*/}";;
    "launchctl print") case $2 in */*/*) [ -f "$here/enabled/${2##*/}" ];; esac;;
    "schtasks /Create") : > "$here/enabled/$3";;
    "schtasks /Delete") rm "$here/enabled/$3";;
    "schtasks /Query") [ -f "$here/enabled/$3" ];;
esac
"""


class StandIn:
    """`systemctl`, `launchctl` and `schtasks`, first on PATH."""

    def __init__(self, folder, monkeypatch, platform="linux"):
        if os.name != "posix":
            pytest.skip("the stand-ins are shell scripts")
        self.folder = folder
        self._monkeypatch = monkeypatch
        (folder / "enabled").mkdir(parents=True)
        (folder / "calls").touch()
        for name in ("systemctl", "launchctl", "schtasks"):
            (folder / name).write_text(_SCRIPT)
            (folder / name).chmod(0o755)
        monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
        self.pretend(platform)

    def pretend(self, platform):
        """`linux`, `darwin` or `win32`, in this process only."""
        self._monkeypatch.setattr(launch, "platform", lambda: platform)

    def refuse(self, word=""):
        """Fail each call that holds the word. With none, no manager runs at all."""
        (self.folder / "refuse").write_text(f"{word}\n")

    def enable(self, name):
        (self.folder / "enabled" / name).touch()

    @property
    def calls(self):
        return (self.folder / "calls").read_text().splitlines()

    @property
    def enabled(self):
        return sorted(path.name for path in (self.folder / "enabled").iterdir())
