"""The service managers: each operating system's own way to run something at login, or daily."""

import getpass
import hashlib
import os
import plistlib
import shlex
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape

from ygg.errors import YggError, explain
from ygg.setup import job, launch
from ygg.system import environment
from ygg.system.home import Home
from ygg_sync import atomic, programs


class ServiceJob(NamedTuple):
    home: Home
    name: str
    arguments: Sequence[str] = ()
    at: tuple[int, int] | None = None
    """The hour and minute of a daily job. Without them it runs from login on."""

    @property
    def label(self) -> str:
        """Each home has jobs of its own."""
        parts = ["ygg"] if self.name == job.DAEMON else ["ygg", self.name]
        if launch.environment(self.home):
            parts.append(hashlib.sha256(bytes(self.home.path)).hexdigest()[:8])
        return "-".join(parts)

    @property
    def command(self) -> list[str]:
        return launch.command("job", str(self.home.path), self.name, *self.arguments)


class Manager(ABC):
    name: str
    program: str

    @abstractmethod
    def definitions(self, job: ServiceJob) -> dict[Path, bytes]:
        """The files that describe the job. The last is the one that gets enabled."""

    @abstractmethod
    def is_enabled(self, job: ServiceJob) -> bool: ...

    @abstractmethod
    def enable(self, definition: Path) -> None: ...

    @abstractmethod
    def disable(self, definition: Path) -> None:
        """Also stops it. One that is not enabled is no error."""

    def forget(self) -> None:  # noqa: B027
        """Called after definitions were removed."""

    def is_available(self) -> bool:
        return programs.find(self.program) is not None

    def path(self, job: ServiceJob) -> Path:
        return list(self.definitions(job))[-1]

    def is_defined(self, job: ServiceJob) -> bool:
        return any(path.exists() for path in self.definitions(job))

    def is_current(self, job: ServiceJob) -> bool:
        wanted = self.definitions(job).items()
        return all(path.is_file() and path.read_bytes() == content for path, content in wanted)

    def write(self, job: ServiceJob) -> None:
        for path, content in self.definitions(job).items():
            path.parent.mkdir(parents=True, exist_ok=True)
            atomic.replace(path, content, 0o644)

    def install(self, job: ServiceJob) -> None:
        """If the manager refuses a new job, its files are taken away again."""
        is_new = not self.is_defined(job)
        try:
            self.write(job)
            self.enable(self.path(job))
        except (OSError, YggError) as error:
            for path in self.definitions(job) if is_new else ():
                with suppress(OSError):
                    atomic.remove(path)
            raise YggError(f"{self.name} did not take {job.label}: {explain(error)}") from None

    def remove(self, job: ServiceJob) -> bool:
        """Whether there was such a job."""
        if not self.is_defined(job):
            return False
        self.disable(self.path(job))
        for path in self.definitions(job):
            atomic.remove(path)
        self.forget()
        return True

    def ask(self, *arguments: str) -> bool:
        try:
            self.tell(*arguments)
        except YggError:
            return False
        return True

    def tell(self, *arguments: str) -> None:
        words = [self.program, *arguments]
        done = launch.run(words)
        if done.returncode:
            raise YggError(f"`{shlex.join(words)}` failed: {launch.last_words(done)}")


_DAEMON_UNIT = """\
[Unit]
Description=ygg memory daemon
StartLimitIntervalSec=120
StartLimitBurst=5

[Service]
ExecStart={command}
Restart=on-failure
RestartSec=2

[Install]
WantedBy=default.target
"""
# Without KillMode, a daemon that the job started would be killed when the job ends.
_DAILY_UNIT = """\
[Unit]
Description=ygg {name}

[Service]
Type=oneshot
ExecStart={command}
KillMode=process
"""
_TIMER_UNIT = """\
[Unit]
Description=ygg {name}, daily

[Timer]
OnCalendar=*-*-* {hour:02}:{minute:02}:00
Persistent=true

[Install]
WantedBy=timers.target
"""
_UNIT_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "%": "%%"})


class Systemd(Manager):
    """User units."""

    name = "systemd"
    program = "systemctl"

    @property
    def folder(self) -> Path:
        return environment.config_folder() / "systemd" / "user"

    def definitions(self, job: ServiceJob) -> dict[Path, bytes]:
        program, *arguments = job.command
        # Variables are expanded in the arguments, but not in the program's path.
        words = [program, *(word.replace("$", "$$") for word in arguments)]
        command = " ".join(f'"{word.translate(_UNIT_ESCAPES)}"' for word in words)
        texts = {
            "service": (_DAILY_UNIT if job.at else _DAEMON_UNIT).format(
                name=job.name, command=command
            )
        }
        if job.at:
            texts["timer"] = _TIMER_UNIT.format(name=job.name, hour=job.at[0], minute=job.at[1])
        return {self.folder / f"{job.label}.{kind}": text.encode() for kind, text in texts.items()}

    def is_available(self) -> bool:
        """Containers and some SSH logins have the program, but no manager for the user."""
        return super().is_available() and self.ask("--user", "show-environment")

    def is_enabled(self, job: ServiceJob) -> bool:
        return self.ask("--user", "is-enabled", self.path(job).name)

    def enable(self, definition: Path) -> None:
        self.tell("--user", "daemon-reload")
        self.tell("--user", "enable", definition.name)
        self.tell("--user", "restart", definition.name)

    def disable(self, definition: Path) -> None:
        if self.is_available() and definition.exists():
            self.tell("--user", "disable", "--now", definition.name)
        # With no manager to ask, this is all that it would do.
        for link in self.folder.glob(f"*.wants/{definition.name}"):
            link.unlink()

    def forget(self) -> None:
        self.ask("--user", "daemon-reload")


_UNLOAD_S = 25.0


class Launchd(Manager):
    """Launch agents of macOS. A label is its file's name without `.plist`."""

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
        return super().is_available() and self.ask("print", _launchd_domain())

    def is_enabled(self, job: ServiceJob) -> bool:
        return self.ask("print", _launchd_target(self.path(job)))

    def enable(self, definition: Path) -> None:
        self.disable(definition)
        self.tell("enable", _launchd_target(definition))
        self.tell("bootstrap", _launchd_domain(), str(definition))

    def disable(self, definition: Path) -> None:
        target = _launchd_target(definition)
        if self.ask("print", target):
            self.tell("bootout", target)
            # It returns before the job has ended, and until then the label cannot be used again.
            deadline = time.monotonic() + _UNLOAD_S
            while self.ask("print", target) and time.monotonic() < deadline:
                time.sleep(0.1)


def _launchd_domain() -> str:
    if sys.platform == "win32":
        raise YggError("Windows has no launchd")
    return f"gui/{os.getuid()}"


def _launchd_target(definition: Path) -> str:
    return f"{_launchd_domain()}/{definition.stem}"


# The defaults would stop a task on battery power, and after three days.
_TASK = """\
<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <Triggers>{trigger}</Triggers>
  <Principals>
    <Principal id="Author">
      <UserId>{user}</UserId>
      <LogonType>InteractiveToken</LogonType>
      <RunLevel>LeastPrivilege</RunLevel>
    </Principal>
  </Principals>
  <Settings>
    <MultipleInstancesPolicy>IgnoreNew</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <StartWhenAvailable>true</StartWhenAvailable>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <Priority>{priority}</Priority>
  </Settings>
  <Actions Context="Author">
    <Exec><Command>{program}</Command><Arguments>{arguments}</Arguments></Exec>
  </Actions>
</Task>
"""
# Hooks wait for the daemon, so it may not run at the default, which is below normal.
_NORMAL, _BELOW_NORMAL = 4, 7
# Without the user, it would be a task for every login, which only an administrator may add.
_AT_LOGIN = "<LogonTrigger><UserId>{user}</UserId></LogonTrigger>"
_DAILY = (
    "<CalendarTrigger><StartBoundary>2020-01-01T{:02}:{:02}:00</StartBoundary>"
    "<ScheduleByDay><DaysInterval>1</DaysInterval></ScheduleByDay></CalendarTrigger>"
)


class TaskScheduler(Manager):
    """Tasks of Windows. A task is named as its file, which is kept in the home."""

    name = "Task Scheduler"
    program = "schtasks"

    def definitions(self, job: ServiceJob) -> dict[Path, bytes]:
        program, *arguments = job.command
        windowless = Path(program).with_name("pythonw.exe")
        user = escape("\\".join(filter(None, [os.environ.get("USERDOMAIN"), getpass.getuser()])))
        text = _TASK.format(
            trigger=_DAILY.format(*job.at) if job.at else _AT_LOGIN.format(user=user),
            user=user,
            priority=_BELOW_NORMAL if job.at else _NORMAL,
            program=escape(str(windowless) if windowless.exists() else program),
            arguments=escape(subprocess.list2cmdline(arguments)),
        )
        return {job.home.path / "jobs" / f"{job.label}.xml": text.encode("utf-16")}

    def is_enabled(self, job: ServiceJob) -> bool:
        return self.has(job.label)

    def has(self, task: str) -> bool:
        return self.ask("/Query", "/TN", task)

    def enable(self, definition: Path) -> None:
        self.tell("/Create", "/TN", definition.stem, "/XML", str(definition), "/F")

    def install(self, job: ServiceJob) -> None:
        super().install(job)
        if not job.at:
            self.tell("/Run", "/TN", job.label)

    def disable(self, definition: Path) -> None:
        if self.has(definition.stem):
            self.ask("/End", "/TN", definition.stem)
            self.tell("/Delete", "/TN", definition.stem, "/F")


def native() -> Manager:
    """It may not be available."""
    if launch.platform() == "darwin":
        return Launchd()
    return TaskScheduler() if launch.platform() == "win32" else Systemd()
