"""Updating from where this copy was installed. Never by name: ygg is not on PyPI."""

import json
import shlex
import shutil
import subprocess
import sys
from functools import partial
from importlib import metadata, util
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from ygg.errors import Refusal, YggError, explain
from ygg.setup.install import launch
from ygg.setup.install.plan import InstallPlan

DISTRIBUTION = "ygg-memory"
_BY_HAND = "Install it again from its clone or repository, then run `ygg redeploy`"
_STANDARD_ERROR = 2


def origin() -> dict[str, Any]:
    """The installer's own record (PEP 610)."""
    try:
        found = json.loads(metadata.distribution(DISTRIBUTION).read_text("direct_url.json") or "")
        if isinstance(found["url"], str):
            return dict(found)
    except (metadata.PackageNotFoundError, ValueError, LookupError, TypeError):
        pass
    raise Refusal(f"this copy does not say where it was installed from. {_BY_HAND}")


def plan_update(found: dict[str, Any]) -> InstallPlan:
    plan, url = InstallPlan(), found["url"]
    commands, folder = [], None
    if vcs := found.get("vcs_info"):
        revision = vcs.get("requested_revision")
        source = [f"{vcs['vcs']}+{url}" + (f"@{revision}" if revision else "")]
        if revision == vcs.get("commit_id"):
            plan.notes.append("This copy is pinned to one commit, so it stays at that commit.")
    elif url.startswith("file:"):
        folder = Path(url2pathname(urlsplit(url).path))
        if not folder.exists():
            raise Refusal(f"this copy was installed from {folder}, which is gone. {_BY_HAND}")
        if _follows_a_remote(folder):
            commands.append(["git", "-C", str(folder), "pull", "--ff-only"])
        is_editable = found.get("dir_info", {}).get("editable")
        source = ["--editable", str(folder)] if is_editable else [str(folder)]
    else:
        source = [url]
    commands += _installing(source)
    # A new process, so that it is the new code that registers itself.
    commands.append(launch.command("redeploy"))
    for words in commands:
        plan.add("Update", None, shlex.join(words), partial(_run, words), vital=True)
    return plan


def _follows_a_remote(folder: Path) -> bool:
    if not ((folder / ".git").exists() and shutil.which("git")):
        return False
    query = ["git", "-C", str(folder), "rev-parse", "--abbrev-ref", "@{upstream}"]
    return launch.run(query, timeout_s=30).returncode == 0


def _installing(source: list[str]) -> list[list[str]]:
    """Into this environment, which keeps the extras that it has."""
    if util.find_spec("pip"):
        pip = [sys.executable, "-P", "-m", "pip", "install", "--quiet"]
        # pip keeps a repository's package whose version number is the same, unless forced.
        forced = [[*pip, "--force-reinstall", "--no-deps", *source]]
        return [[*pip, *source], *(forced if "://" in source[0] else [])]
    if shutil.which("uv"):
        uv = ["uv", "pip", "install", "--quiet", "--python", sys.executable]
        return [[*uv, "--reinstall-package", DISTRIBUTION, *source]]
    raise Refusal(f"this environment has no pip, and uv is not on PATH. {_BY_HAND}")


def _run(words: list[str]) -> None:
    """With the terminal, since git may ask for a password.

    Not in the current folder, where uv would obey the settings of whatever project is there.
    """
    try:
        code = subprocess.call(words, stdout=_STANDARD_ERROR, cwd=sys.prefix)
    except OSError as error:
        raise YggError(f"cannot run {explain(error)}") from None
    if code:
        raise YggError(f"`{shlex.join(words)}` failed; its message is above")
