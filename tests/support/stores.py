import os
from dataclasses import replace
from pathlib import Path

from ygg.operations.engine import Engine
from ygg.operations.table import OPERATIONS
from ygg.store.log import changes, digests
from ygg.store.log.replica import StoreReplica
from ygg.system.home import Home
from ygg.system.settings import Settings
from ygg_sync.change import is_local
from ygg_sync.replica import take_in


class Local:
    """A store in this process. Operations are its methods: `local.remember(content="...")`."""

    def __init__(self, path):
        self.home = Home(path)
        self.engine = Engine(self.home, Settings(self.home, {"machine_name": self.home.path.name}))
        self.store = self.engine.store
        self.replica = StoreReplica(self.store)

    def __getattr__(self, name):
        if name not in OPERATIONS:
            raise AttributeError(name)
        return lambda **arguments: self.engine.run(name, arguments)

    @property
    def context(self):
        return self.engine.context

    def set_clock(self, seconds):
        self.engine.context = replace(self.engine.context, clock=lambda: seconds)

    def save(self, content, **fields):
        return self.remember(content=content, **{"project": "shop", **fields})["id"]

    def texts(self, **filters):
        return sorted(record["content"] for record in self.list(limit=0, **filters))

    def root(self):
        with self.store.read() as db:
            return digests.root(db)

    def shared_lines(self):
        with self.store.read() as db:
            return [held.line for held in changes.stream(db) if not is_local(held.key)]

    def take(self, lines):
        return take_in(self.replica, lines, self, "test")


def exchange(one, other):
    """Leave both with the union."""
    one.take(other.shared_lines())
    other.take(one.shared_lines())


def files_holding(folder, needle):
    """Only for a home that no store of this process has open: closing a file drops its locks."""
    found = []
    for parent, _, names in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            try:
                if path.is_file() and needle.encode() in path.read_bytes():
                    found.append(path)
            except FileNotFoundError:
                continue
    return found


def spoil(local, old, new, column="line", table="changes"):
    """Change bytes of stored rows behind the store's back."""
    kind = "BLOB" if column in ("line", "id") else "TEXT"
    with local.store.write() as transaction:
        transaction.db.execute(
            f"UPDATE {table} SET {column} = CAST(replace({column}, ?, ?) AS {kind})", (old, new)
        )
