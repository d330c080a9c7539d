"""Updating from where this copy was installed. Never by name: ygg is not on PyPI."""

import json
import platform
import shlex
import subprocess
import sys
from functools import partial
from importlib import metadata, util
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from ygg.errors import Refusal, YggError, explain
from ygg.setup import launch
from ygg.setup.plan import InstallPlan
from ygg_sync import programs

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
    plan, source, commands = InstallPlan(), [_address(found)], []
    if vcs := found.get("vcs_info"):
        if vcs.get("requested_revision") == vcs.get("commit_id"):
            plan.notes.append("This copy is pinned to one commit, so it stays at that commit.")
    elif folder := _folder(found):
        if not folder.exists():
            raise Refusal(f"this copy was installed from {folder}, which is gone. {_BY_HAND}")
        if _follows_a_remote(folder):
            commands.append(["git", "-C", str(folder), "pull", "--ff-only"])
        is_editable = found.get("dir_info", {}).get("editable")
        source = ["--editable", str(folder)] if is_editable else [str(folder)]
    commands += _installing(source)
    # A new process, so that it is the new code that registers itself.
    commands.append(launch.command("redeploy"))
    for words in commands:
        plan.add("Update", None, shlex.join(words), partial(_run, words), vital=True)
    return plan


def plan_extra(plan: InstallPlan, *, vital: bool) -> None:
    """Add the extra `semantic` through whatever installed ygg, so that its upgrades keep it."""
    _check_python_for_extra()
    prefix = Path(sys.prefix)
    required = (line.partition(";") for line in metadata.requires(DISTRIBUTION) or ())
    packages = [package.strip() for package, _, marker in required if "semantic" in marker]
    if (prefix / "pipx_metadata.json").exists():
        words = ["pipx", "inject", prefix.name, *packages]
    elif (prefix / "uv-receipt.toml").exists() and (source := _source_with_extra()):
        words = ["uv", "tool", "install", *source]
    else:
        words = [*_installer(), *packages]
    plan.add("Search by meaning", None, shlex.join(words), partial(_run, words), vital=vital)


def _newest_python_for_extra() -> tuple[int, int]:
    """The newest that onnxruntime has wheels for. `.ci/dev.py wheels` tells when that changes."""
    return (3, 13) if (platform.system(), platform.machine()) == ("Darwin", "x86_64") else (3, 14)


def _check_python_for_extra() -> None:
    newest = _newest_python_for_extra()
    if sys.version_info[:2] <= newest:
        return
    version = ".".join(map(str, newest))
    source = _source_with_extra() or ["CLONE[semantic]"]
    command = shlex.join(["uv", "tool", "install", "--force", "--python", version, *source])
    raise Refusal(
        f"built-in models need Python {version} or older, and this ygg runs on "
        f"{platform.python_version()}. Install it again, which keeps your memories:\n"
        f"  {command}\n"
        "Then run `ygg redeploy` and `ygg setup`. Or use a server: `ygg setup --backend ollama`"
    )


def _source_with_extra() -> list[str]:
    """Empty if the place that this copy came from is unknown or gone."""
    try:
        found = origin()
    except Refusal:
        return []
    if (folder := _folder(found)) and not folder.exists():
        return []
    editable = ["--editable"] if found.get("dir_info", {}).get("editable") else []
    return [*editable, f"{DISTRIBUTION}[semantic] @ {_address(found)}"]


def _address(found: dict[str, Any]) -> str:
    if not (vcs := found.get("vcs_info")):
        return str(found["url"])
    revision = vcs.get("requested_revision")
    return f"{vcs['vcs']}+{found['url']}" + (f"@{revision}" if revision else "")


def _folder(found: dict[str, Any]) -> Path | None:
    is_local = _address(found).startswith("file:")
    return Path(url2pathname(urlsplit(found["url"]).path)) if is_local else None


def _follows_a_remote(folder: Path) -> bool:
    if not ((folder / ".git").exists() and programs.find("git")):
        return False
    query = ["git", "-C", str(folder), "rev-parse", "--abbrev-ref", "@{upstream}"]
    return launch.run(query, timeout_s=30).returncode == 0


def _installer() -> list[str]:
    """The command that installs into this environment."""
    if util.find_spec("pip"):
        return [sys.executable, "-P", "-m", "pip", "install", "--quiet"]
    if programs.find("uv"):
        return ["uv", "pip", "install", "--quiet", "--python", sys.executable]
    raise Refusal(f"this environment has no pip, and uv is not on PATH. {_BY_HAND}")


def _installing(source: list[str]) -> list[list[str]]:
    """Into this environment, which keeps the extras that it has."""
    installer = _installer()
    if installer[0] == "uv":
        return [[*installer, "--reinstall-package", DISTRIBUTION, *source]]
    # pip keeps a repository's package whose version number is the same, unless forced.
    forced = [[*installer, "--force-reinstall", "--no-deps", *source]]
    return [[*installer, *source], *(forced if "://" in source[0] else [])]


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
