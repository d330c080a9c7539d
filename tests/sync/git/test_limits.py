"""Repositories and bundles that are small on disk and huge when read."""

import hashlib
import subprocess
import sys
import zlib

import pytest

from tests.support.repositories import attempt, carry, commit_files, git, memory_files, notes
from ygg_sync import change
from ygg_sync.git import encryption, exchange, layout

MIB = 1024 * 1024
FILE = "00/00-1-00.jsonl"


def zeros(mebibytes):
    """A zlib stream of that size, made without compressing all of it."""
    stream = zlib.compressobj()
    first = stream.compress(bytes(MIB)) + stream.flush(zlib.Z_FULL_FLUSH)
    again = stream.compress(bytes(MIB)) + stream.flush(zlib.Z_FULL_FLUSH)
    checksum = ((mebibytes * MIB % 65521) << 16 | 1).to_bytes(4)
    return first + again * (mebibytes - 1) + stream.flush()[:-4] + checksum


def bundle_of_one_blob(path, mebibytes):
    size, header = mebibytes * MIB >> 4, [0xB0]
    while size:
        header.append(size & 0x7F | (0x80 if size >> 7 else 0))
        size >>= 7
    pack = b"PACK\0\0\0\2\0\0\0\1" + bytes(header) + zeros(mebibytes)
    heads = b"# v2 git bundle\n%s refs/heads/ygg\n\n" % (b"1" * 40)
    path.write_bytes(heads + pack + hashlib.sha1(pack).digest())


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")
def test_bombs_are_refused_under_a_memory_cap(tmp_path):
    import resource

    bundle_of_one_blob(tmp_path / "600.bundle", 600)
    bundle_of_one_blob(tmp_path / "2048.bundle", 2048)
    with (tmp_path / "line.bundle").open("wb") as file:
        file.write(b"# v2 git bundle\n")
        file.truncate(2048 * MIB)
    script = (
        "import sys; from ygg.cli.main import run\n"
        "print([run(['sync', '--bundle', name]) for name in sys.argv[1:]])"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, *tmp_path.glob("*.bundle")],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (400 * MIB, 400 * MIB)),
        capture_output=True,
        text=True,
    )
    assert done.stdout == "[2, 2, 2]\n", done.stderr
    assert done.stderr.count("more than 64 MiB") == 2


def test_a_huge_file_in_a_folder_or_remote_is_refused_and_nothing_is_taken(a, b, stick, url):
    a.take(notes(3))
    carry(a, stick)
    commit_files(stick, {FILE: bytes(66 * MIB)})
    git(stick, "config", "pack.window", "0")
    for place in (stick, url):
        result = attempt(b, place)
        assert result["refused"]
        assert "more than 64 MiB" in result["error"]
    assert b.texts() == []


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({FILE: b"\n" * 300_000}, "200,000 lines"),
        (
            {f"00/0{n}-1-00.jsonl": b"".join(b"%d\n" % i for i in range(600)) for n in (0, 1)},
            "mass",
        ),
    ],
)
def test_a_mass_of_lines_is_refused(a, stick, monkeypatch, files, named):
    monkeypatch.setattr(layout, "_MAX_JUNK_BYTES", MIB)
    carry(a, stick)
    commit_files(stick, files)
    assert named in attempt(a, stick)["error"]


def test_trees_that_list_billions_of_files_are_refused(a, stick):
    entry = "100644 blob " + git(stick, "hash-object", "-w", "--stdin").strip()
    for _ in range(6):
        listing = "".join(f"{entry}\t{name:050}\n" for name in range(50))
        tree = git(stick, "mktree", given=listing.encode()).strip()
        entry = f"040000 tree {tree}"
    git(stick, "branch", "ygg", git(stick, "commit-tree", "-m", "x", tree).strip())
    assert "list of files" in attempt(a, stick)["error"]


def test_a_file_that_would_be_refused_is_never_written(a, stick, monkeypatch):
    carry(a, stick)
    monkeypatch.setattr(exchange, "MAX_FILE_BYTES", 1000)
    key = f"ygg_{0:032x}"
    a.take([change.write(key, stamp, "n", {"content": "x" * 600}).line for stamp in (1, 2)])
    assert f"history of {key}" in attempt(a, stick)["error"]
    assert memory_files(stick) == []


def test_an_encrypted_file_is_inflated_only_up_to_the_limit(monkeypatch):
    monkeypatch.setattr(encryption, "COST", 10)
    sealed = encryption.SealedLayout(*encryption.new_key("kiln"))
    monkeypatch.setattr(zlib, "compress", lambda _: zeros(2048))
    with pytest.raises(layout.TooLarge):
        sealed.decode(sealed.encode(FILE, []), FILE)
