import shlex
import subprocess
import sys

import pytest

from ygg.models import files
from ygg.setup import update


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    return subprocess.check_output(["git", "-C", folder, *identity, *arguments], text=True)


@pytest.fixture
def installer(desk, monkeypatch):
    """A uv that only records its call, and fails if the file `fail` exists."""
    uv = desk.bin / "uv"
    uv.write_text(f'#!/bin/sh\necho "$*" >> {desk.bin}/calls\n[ ! -f {desk.bin}/fail ]\n')
    uv.chmod(0o755)
    monkeypatch.setattr(update.util, "find_spec", lambda name: None)
    return lambda **found: monkeypatch.setattr(update, "origin", lambda: found)


def test_a_clone_is_pulled_installed_and_redeployed(ygg, desk, installer, tmp_path, monkeypatch):
    upstream, clone = tmp_path / "upstream", tmp_path / "my clone"
    git(tmp_path, "init", "--quiet", upstream)
    git(upstream, "commit", "--allow-empty", "-m", "first")
    git(tmp_path, "clone", "--quiet", upstream, clone)
    git(upstream, "commit", "--allow-empty", "-m", "second")
    with monkeypatch.context() as earlier:
        earlier.setattr(sys, "executable", "/gone/python")
        ygg("register", "--host", "cursor")
    installer(url=clone.as_uri(), dir_info={"editable": True})

    (desk.bin / "fail").touch()
    assert "were not taken" in ygg("update", code=1).err
    assert b"/gone/python" in desk.files()[".cursor/mcp.json"]

    (desk.bin / "fail").unlink()
    assert all(change["done"] for change in ygg.json("update")["changes"])
    assert "second" in git(clone, "log")
    assert desk.manager.calls[-1].endswith(f"--editable {clone}")
    assert b"/gone/python" not in desk.files()[".cursor/mcp.json"]


@pytest.mark.parametrize("has_pip", [False, True])
def test_a_repository_is_fetched_by_its_address_never_by_name(ygg, installer, monkeypatch, has_pip):
    monkeypatch.setattr(update.util, "find_spec", lambda name: has_pip)
    vcs = {"vcs": "git", "requested_revision": "stable", "commit_id": "0" * 40}
    installer(url="https://example.invalid/ygg", vcs_info=vcs)
    *installs, _ = (shlex.split(c["change"]) for c in ygg.json("update", "--dry-run")["changes"])
    assert {words[-1] for words in installs} == {"git+https://example.invalid/ygg@stable"}
    assert ("--force-reinstall" if has_pip else "--reinstall-package") in installs[-1]


def test_a_source_that_is_gone_or_unknown_is_refused(ygg, installer, tmp_path, monkeypatch):
    with monkeypatch.context() as unknown:
        unknown.setattr(update, "DISTRIBUTION", "click")  # It came from an index.
        assert "where it was installed from" in ygg("update", code=2).err
    installer(url=(tmp_path / "gone").as_uri(), dir_info={})
    assert "which is gone" in ygg("update", code=2).err


@pytest.fixture
def no_extra(monkeypatch):
    monkeypatch.setattr(files, "find_spec", lambda name: None)
    monkeypatch.setattr(update, "_newest_python_for_extra", lambda: sys.version_info[:2])


def test_setup_on_too_new_a_python_says_how_to_get_an_older_one(
    ygg, installer, no_extra, tmp_path, monkeypatch
):
    monkeypatch.setattr(update, "_newest_python_for_extra", lambda: (3, 10))
    installer(url=tmp_path.as_uri(), dir_info={})
    advice = ygg("setup", "--model", "minilm", code=2).err
    assert f"--python 3.10 'ygg-memory[semantic] @ {tmp_path.as_uri()}'" in advice
    assert "--backend ollama" in advice


@pytest.mark.parametrize(
    ("marker", "has_pip", "start"),
    [
        ("pipx_metadata.json", False, "pipx inject tool 'huggingface-hub"),
        ("uv-receipt.toml", False, "uv tool install 'ygg-memory[semantic] @ file://"),
        ("pyvenv.cfg", False, "uv pip install --quiet --python"),
        ("pyvenv.cfg", True, "-m pip install --quiet 'huggingface-hub"),
    ],
)
def test_setup_gives_the_command_for_how_ygg_was_installed(
    ygg, installer, no_extra, tmp_path, monkeypatch, marker, has_pip, start
):
    (tmp_path / "tool").mkdir()
    (tmp_path / "tool" / marker).touch()
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "tool"))
    monkeypatch.setattr(update.util, "find_spec", lambda name: has_pip)
    installer(url=tmp_path.as_uri(), dir_info={})
    advice = ygg("setup", "--model", "minilm", code=1).err
    assert start in advice
    assert "pytest" not in advice.replace(str(tmp_path), "")


def test_redeploy_adds_the_packages_that_the_model_in_use_now_needs(ygg, desk, installer, no_extra):
    assert ygg.json("redeploy")["changes"] == []
    ygg("config", "set", "embed_backend", "builtin")
    ygg("config", "set", "embed_model", "granite")
    ygg("redeploy")
    assert "safetensors" in (desk.bin / "calls").read_text()
