"""What the three service managers have in common."""

import hashlib
import shlex
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ygg.errors import YggError, explain
from ygg.setup.install import job, launch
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
