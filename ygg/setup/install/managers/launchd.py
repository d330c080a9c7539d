"""Launch agents of macOS. A label is its file's name without `.plist`."""

import os
import plistlib
import sys
import time
from pathlib import Path

from ygg.errors import YggError
from ygg.setup.install.managers.base import Manager, ServiceJob

_UNLOAD_S = 25.0


class Launchd(Manager):
    name = "launchd"
    program = "launchctl"

    @property
    def folder(self) -> Path:
        return Path.home() / "Library" / "LaunchAgents"

    def definitions(self, job: ServiceJob) -> dict[Path, bytes]:
        label = f"local.{job.label}"
        agent: dict[str, object] = {"Label": label, "ProgramArguments": job.command}
        # Without this, reading a note that iCloud or another drive has evicted fails.
        agent["MaterializeDatalessFiles"] = True
        if job.at:
            agent["StartCalendarInterval"] = {"Hour": job.at[0], "Minute": job.at[1]}
        else:
            agent |= {"RunAtLoad": True, "KeepAlive": {"SuccessfulExit": False}}
        return {self.folder / f"{label}.plist": plistlib.dumps(agent)}

    def is_available(self) -> bool:
        """An account that is only used over SSH has no such domain."""
        return super().is_available() and self.ask("print", _domain())

    def is_enabled(self, job: ServiceJob) -> bool:
        return self.ask("print", _target(self.path(job)))

    def enable(self, definition: Path) -> None:
        self.disable(definition)
        self.tell("enable", _target(definition))
        self.tell("bootstrap", _domain(), str(definition))

    def disable(self, definition: Path) -> None:
        target = _target(definition)
        if self.ask("print", target):
            self.tell("bootout", target)
            # It returns before the job has ended, and until then the label cannot be used again.
            deadline = time.monotonic() + _UNLOAD_S
            while self.ask("print", target) and time.monotonic() < deadline:
                time.sleep(0.1)


def _domain() -> str:
    if sys.platform == "win32":
        raise YggError("Windows has no launchd")
    return f"gui/{os.getuid()}"


def _target(definition: Path) -> str:
    return f"{_domain()}/{definition.stem}"
