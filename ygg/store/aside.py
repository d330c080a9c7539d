"""Damaged databases and stale logs, kept beside the store until the next delete at the latest."""

import os
import time
from pathlib import Path

from ygg.errors import explain
from ygg.store.database import StoreError
from ygg.system.home import DAMAGED_SUFFIX, damaged_files
from ygg_sync import atomic


def new_path(database: Path) -> Path:
    stamp = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
    return database.with_name(f"{database.name}{DAMAGED_SUFFIX}{stamp}")


def remove(database: Path) -> list[Path]:
    found = damaged_files(database)
    try:
        for path in found:
            atomic.remove(path)
    except OSError as error:
        raise StoreError(f"a damaged file cannot be removed: {explain(error)}") from None
    return found
