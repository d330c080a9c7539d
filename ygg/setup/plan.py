"""What a verb will change, as data that can be shown before any of it is done."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from ygg.errors import YggError, explain

Action = Callable[[], object]


@dataclass
class Step:
    subject: str
    path: Path | None
    changes: list[str]
    act: Action
    vital: bool = False
    """If it fails, the steps after it are not taken."""
    done: bool = False


@dataclass
class InstallPlan:
    steps: list[Step] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """Parts of the job that cannot be done, or failed."""
    notes: list[str] = field(default_factory=list)

    def add(
        self, subject: str, path: Path | None, change: str, act: Action, *, vital: bool = False
    ) -> None:
        self.steps.append(Step(subject, path, [change], act, vital))

    def apply(self) -> None:
        """One host's failure does not hold up the others."""
        for step in self.steps:
            try:
                step.act()
                step.done = True
            except (YggError, OSError) as error:
                self.problems.append(f"{step.subject}: {explain(error)}")
                if step.vital:
                    self.problems.append("the steps after that one were not taken")
                    return
