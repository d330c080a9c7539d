"""Rows by table, whether a tool's store is given as its database or as its JSON export."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ygg.errors import Refusal
from ygg.importers import jsonstream
from ygg.importers.record import Placed, Row
from ygg.importers.report import Report
from ygg.store.sqlite import foreign


def is_database(path: Path) -> bool:
    return jsonstream.starts_with(path, foreign.MAGIC)


def file_in(path: Path, *names: str) -> Path:
    """The path itself, or the usual file in a tool's folder."""
    if not path.is_dir():
        return path
    for name in names:
        if (path / name).is_file():
            return path / name
    raise Refusal(f"{path} is a folder with no {names[0]} in it. Give the file itself")


def rows(
    path: Path, report: Report, tables: Sequence[str], *, needs: str, passed: Sequence[str] = ()
) -> Iterator[Placed]:
    """`passed` names an export's other long lists, which are streamed past instead of loaded."""
    if not is_database(path):
        for row, place in jsonstream.rows(path, report, [*tables, *passed]):
            if place.setdefault("table", needs) in tables:
                yield row, place
        return
    try:
        with foreign.opened(path) as database:
            if needs not in database.tables:
                raise Refusal(
                    f"{path} has no table `{needs}`. Leave --from out to detect its format"
                )
            for table in tables:
                for row in map(Row, database.rows(table)):
                    yield row, {"file": str(path), "table": table}
    except foreign.Unreadable as error:
        report.skip(path, str(error))
