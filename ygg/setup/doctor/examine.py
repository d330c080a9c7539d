"""All the checks, in order."""

from collections.abc import Callable, Iterator

from ygg.client import Client
from ygg.errors import YggError, explain
from ygg.setup.doctor import Diagnosis, agents, external, failed, from_error, machine

_Examination = Callable[[Client], Iterator[Diagnosis]]
# Each with the names of the checks without which it could only fail for the same reason.
_EXAMINATIONS: tuple[tuple[str, _Examination, str], ...] = (
    ("home", machine.home, ""),
    ("settings", machine.settings, ""),
    ("off", machine.projects_off, ""),
    ("database", machine.database, "settings"),
    ("chats", machine.chats, "settings database"),
    ("follow", machine.follow, "settings database"),
    ("SQLite", machine.sqlite, ""),
    ("daemon", machine.daemon, "home settings database"),
    ("login service", machine.login_service, ""),
    ("daily jobs", machine.daily_jobs, ""),
    ("hosts", agents.hosts, ""),
    ("yggdrasil-memory", machine.older_tool, "settings database"),
    ("peers", external.peers, "home settings database daemon"),
    ("repositories", external.repositories, "settings database daemon"),
    ("spaces", external.spaces, "settings database daemon"),
    ("backups", external.backups, "settings"),
    ("vault", external.vault, "settings database daemon"),
    ("instruction files", external.instruction_files, "settings database daemon"),
    ("embedding model", external.embedding, "settings database daemon"),
    ("distilling model", external.distilling, "settings"),
)


def examine(client: Client) -> Iterator[Diagnosis]:
    broken: set[str] = set()
    for name, examination, needs in _EXAMINATIONS:
        if broken.isdisjoint(needs.split()):
            for check in _guarded(name, examination, client):
                if check.status == "failed":
                    broken.add(check.name)
                yield check


def _guarded(name: str, examination: _Examination, client: Client) -> Iterator[Diagnosis]:
    try:
        yield from examination(client)
    except YggError as error:
        yield from_error(name, error, "Run `ygg restart`, and see `ygg logs`")
    except OSError as error:
        yield failed(name, explain(error), "Check that file's owner and mode")
