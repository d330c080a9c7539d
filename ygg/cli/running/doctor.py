"""The verb that checks everything."""

from ygg import __version__
from ygg.cli import options, output
from ygg.client import Client
from ygg.errors import YggError
from ygg.setup.doctor.check import Diagnosis
from ygg.system.terminal import one_line

_MARKS = {"ok": ("✓", "green"), "warning": ("!", "yellow"), "failed": ("✗", "red")}
_NAME_WIDTH = 18


@options.command()
def doctor(as_json: bool) -> None:
    """Check the database, daemon, hosts, hooks, peers, repositories and models.

    Each failure and warning comes with its fix. Exit 1 if a check failed.
    """
    checks = examine(show=not as_json)
    failures = sum(check.status == "failed" for check in checks)
    if as_json:
        listed = [check._asdict() for check in checks]
        output.say_json({"ok": not failures, "version": __version__, "checks": listed})
    if failures:
        raise YggError(f"{output.count(failures, 'check')} failed; each is listed with its fix")


def examine(*, show: bool) -> list[Diagnosis]:
    from ygg.setup.doctor import examine

    checks = []
    for check in examine.examine(Client()):
        checks.append(check)
        if show:
            _show(check)
    return checks


def _show(check: Diagnosis) -> None:
    mark, colour = _MARKS[check.status]
    name = one_line(check.name).ljust(_NAME_WIDTH)
    output.say_styled(output.style(mark, fg=colour), f" {name}  {one_line(check.detail)}")
    if check.fix:
        output.say_styled(" " * (_NAME_WIDTH + 4), output.style(f"fix: {check.fix}", bold=True))
