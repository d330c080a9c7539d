"""The verb that checks everything."""

from collections.abc import Iterable

import click

from ygg import __version__
from ygg.cli import options, output
from ygg.client import Client
from ygg.errors import YggError
from ygg.setup.doctor.check import Diagnosis
from ygg.system.terminal import one_line

_MARKS = {"ok": ("✓", "green"), "warning": ("!", "yellow"), "failed": ("✗", "red")}
_NAME_WIDTH = 18


@click.command()
@options.json_option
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

    checks = examine.examine(Client())
    return list(_shown(checks) if show else checks)


def _shown(checks: Iterable[Diagnosis]) -> Iterable[Diagnosis]:
    for check in checks:
        mark, colour = _MARKS[check.status]
        name = one_line(check.name).ljust(_NAME_WIDTH)
        output.say_styled(output.style(mark, fg=colour), f" {name}  {one_line(check.detail)}")
        if check.fix:
            output.say_styled(" " * (_NAME_WIDTH + 4), output.style(f"fix: {check.fix}", bold=True))
        yield check
