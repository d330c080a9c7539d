"""Zeroing pages of a store that no process has open."""

import sqlite3
from contextlib import closing

PAGE_BYTES = 4096


def zero(path, number):
    with path.open("r+b") as file:
        file.seek((number - 1) * PAGE_BYTES)
        file.write(bytes(PAGE_BYTES))


def root_of(path, name):
    with closing(sqlite3.connect(path)) as connection:
        query = "SELECT rootpage FROM sqlite_master WHERE name = ?"
        return connection.execute(query, (name,)).fetchone()[0]


def page_holding(path, needle):
    return path.read_bytes().index(needle) // PAGE_BYTES + 1
