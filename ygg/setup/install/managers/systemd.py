"""User units of systemd."""

from pathlib import Path

from ygg.setup.install.managers.base import Manager, ServiceJob
from ygg.system import environment

_DAEMON = """\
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
_DAILY = """\
[Unit]
Description=ygg {name}

[Service]
Type=oneshot
ExecStart={command}
KillMode=process
"""
_TIMER = """\
[Unit]
Description=ygg {name}, daily

[Timer]
OnCalendar=*-*-* {hour:02}:{minute:02}:00
Persistent=true

[Install]
WantedBy=timers.target
"""
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "%": "%%"})


class Systemd(Manager):
    name = "systemd"
    program = "systemctl"

    @property
    def folder(self) -> Path:
        return environment.config_folder() / "systemd" / "user"

    def definitions(self, job: ServiceJob) -> dict[Path, bytes]:
        program, *arguments = job.command
        # Variables are expanded in the arguments, but not in the program's path.
        words = [program, *(word.replace("$", "$$") for word in arguments)]
        command = " ".join(f'"{word.translate(_ESCAPES)}"' for word in words)
        texts = {"service": (_DAILY if job.at else _DAEMON).format(name=job.name, command=command)}
        if job.at:
            texts["timer"] = _TIMER.format(name=job.name, hour=job.at[0], minute=job.at[1])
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
