import json
import re
from pathlib import Path

import pytest

from ygg.system.files import userfiles


@pytest.fixture
def published(scratch_home):
    return scratch_home / ".ai-loadout" / "index.json"


def write_store(folder, *titles):
    folder.mkdir(parents=True, exist_ok=True)
    for title in titles:
        (folder / f"{title}.md").write_text(f"About {title}.\n")
    (folder / "MEMORY.md").write_text("".join(f"- [{each}]({each}.md)\n" for each in titles))
    return folder


def ids_in(index):
    return [entry["id"] for entry in json.loads(index.read_bytes())["entries"]]


def test_stores_share_the_index_even_when_nested_or_alike(loadout, tmp_path, published):
    outer = write_store(tmp_path / "a", "zebra", "okapi")
    inner = write_store(tmp_path / "a" / "b", "zebra", "tapir")
    loadout("refresh", "--store", outer)
    assert "zebra-2" in loadout("refresh", "--store", inner).err
    (outer / "index.json").unlink()
    loadout("refresh", "--store", write_store(outer, "zebra"))
    assert ids_in(published.with_name("index.json.bak")) == ["zebra", "okapi", "zebra-2", "tapir"]
    loadout("refresh", "--store", inner)
    assert ids_in(published) == ["zebra", "zebra-2", "tapir"]


def test_refusals_and_dry_runs_write_nothing(loadout, tmp_path, published, files_in):
    store = write_store(tmp_path / "a", "zebra")
    loadout("refresh", "--store", store, "--dry-run")
    assert not published.parent.exists()
    loadout("refresh", "--store", store)
    write_store(store)
    other, broken = write_store(tmp_path / "b", "okapi"), tmp_path / "broken.json"
    broken.write_text('{"entries": [')
    before = files_in(tmp_path)
    assert "[EMPTY_INDEX]" in loadout("refresh", "--store", store, code=1).err
    assert "[PARSE_ERROR]" in loadout("refresh", "--store", other, "--dest", broken, code=1).err
    assert "[STORE_NOT_FOUND]" in loadout("refresh", "--store", ".", code=2).err
    assert files_in(tmp_path) == before


def test_a_failed_publication_is_taken_back(loadout, tmp_path, published, files_in, monkeypatch):
    store = write_store(tmp_path / "a", "zebra")
    loadout("refresh", "--store", store)
    write_store(store, "okapi")
    before, replace = files_in(tmp_path), userfiles.replace

    def full_disk(path, *arguments):
        if path == published:
            raise OSError(28, "No space left on device")
        return replace(path, *arguments)

    monkeypatch.setattr(userfiles, "replace", full_disk)
    assert "[WRITE_FAILED]" in loadout("refresh", "--store", store, code=1).err
    assert files_in(tmp_path) == before


def test_the_default_store_is_claude_codes_and_use_is_observed(loadout, scratch_home, published):
    slug = re.sub("[^A-Za-z0-9]", "-", str(Path.cwd()))
    write_store(scratch_home / ".claude" / "projects" / slug / "memory", "zebra")
    loadout("refresh")
    assert loadout("show", "zebra").out == "About zebra.\n"
    loadout("refresh")
    assert json.loads(published.read_bytes())["budget"]["avg_task_load_observed"] == 4
