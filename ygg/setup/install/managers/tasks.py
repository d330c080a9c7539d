"""Tasks of the Windows Task Scheduler. A task is named as its file, which is kept in the home."""

import getpass
import os
import subprocess
from pathlib import Path
from xml.sax.saxutils import escape

from ygg.setup.install.managers.base import Manager, ServiceJob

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
