"""One spelling, `host/owner/name`, for all the addresses that a repository has on its host."""

import os
import re
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

from ygg.system.places.checkouts import small_file

# A helper such as `gcrypt::`, a scheme, a user with any password, a host, and what follows a colon.
_ADDRESS = re.compile(
    r"(?:[\w+.-]+::)?(?P<scheme>[a-z][a-z0-9+.-]*://)?(?:(?P<user>[^/]*)@)?"
    r"(?P<host>\[[^/\]]*:[^/\]]*\]|[^/:]*)(?::(?P<after_colon>[^/]*))?(?P<path>.*)",
    re.DOTALL,
)
_USUAL_HOSTS = {
    "ssh.github.com": "github.com",
    "altssh.gitlab.com": "gitlab.com",
    "altssh.bitbucket.org": "bitbucket.org",
    "ssh.dev.azure.com": "dev.azure.com",
    "vs-ssh.visualstudio.com": "dev.azure.com",
}
_AZURE = "dev.azure.com"
# Azure DevOps puts these between a project and its repository.
_AZURE_FILLERS = ("_git", "_ssh", "_optimized", "_full")
_CODECOMMIT = "git-codecommit.{}.amazonaws.com"
_ANY_REGION = _CODECOMMIT.format("*")


def plain_remote(url: str) -> str:
    """A git URL or a rule's pattern in the one spelling: lower case, no user, password or port."""
    url = url.strip().lower().replace("\\", "/")
    if "://" in url:  # Elsewhere a `?` is a pattern's wildcard, not the start of a query.
        url = url.partition("?")[0]
    if url.startswith("codecommit:") and "://" in url:  # codecommit::REGION://PROFILE@NAME
        start, _, name = url.partition("://")
        host = _CODECOMMIT.format(start.partition("::")[2] or "*")
        return f"{host}/v1/repos/{name.rpartition('@')[2]}"
    found = _ADDRESS.fullmatch(url)
    assert found  # Each part of the pattern may be empty.
    after_colon = found["after_colon"] or ""
    # In `git@host:1234/name` the number is an owner, and in `host:2222/acme/*` a port.
    is_port = found["scheme"] or (after_colon.isdigit() and not found["user"])
    path = unquote(("" if is_port else after_colon) + found["path"])
    host = found["host"].removeprefix("www.").removesuffix(".") or found["host"]
    parts = _usual_parts(host, [part for part in path.lower().split("/") if part])
    return "/".join(filter(None, parts)).removesuffix(".git").rstrip("/")


def _usual_parts(host: str, path: list[str]) -> list[str]:
    if host in _USUAL_HOSTS:
        host = _USUAL_HOSTS[host]
        path = path[1:] if host == _AZURE and path[:1] == ["v3"] else path
    elif host.endswith(".visualstudio.com"):
        path = path[1:] if path[:1] == ["defaultcollection"] else path
        host, path = _AZURE, [host.partition(".")[0], *path]
    match path:
        case [owner, "_git", name] if host == _AZURE:  # A project of the same name is left out.
            path = [owner, name, name]
        # Bitbucket Server has `scm` in its https addresses only. Elsewhere it may be an owner.
        case ["scm", owner, name] | ["bitbucket" | "stash" | "git", "scm", owner, name]:
            is_other = "github" in host or "gitlab" in host or host == "bitbucket.org"
            if not is_other and (owner != "*" or "bitbucket" in host):
                path = [owner, name]
    host = host.replace("git-codecommit-fips.", "git-codecommit.")
    return [host, *(part for part in path if part not in _AZURE_FILLERS)]


def as_written(url: str) -> str:
    """In the host's own spelling, in which release 0.2 stored rules and projects' remotes."""
    url = url.strip().lower().replace("\\", "/").partition("?")[0]
    host, _, path = re.sub(r"^(?:[a-z][a-z0-9+.-]*://)?(?:[^/]*@)?", "", url).partition("/")
    host, _, after = host.partition(":") if not host.endswith("]") else (host, "", "")
    owner = "" if "://" in url else after  # In a URL, a port follows the colon.
    return "/".join(filter(None, [host, owner, *path.split("/")])).removesuffix(".git")


def matches(remote: str, pattern: str) -> bool:
    """Whether a rule's pattern, in any spelling, names this remote or something above it."""
    # Such an address leaves the region to an AWS profile.
    forms = _forms_of(pattern, ignores_region=remote.startswith(_ANY_REGION))
    return any(fnmatchcase(remote, form) for form in forms)


@lru_cache(maxsize=1024)
def _forms_of(pattern: str, *, ignores_region: bool) -> set[str]:
    forms = {pattern, f"{pattern}/*"}
    forms |= {plain_remote(form) for form in forms}
    return set(map(in_any_region, forms)) if ignores_region else forms


def in_any_region(pattern: str) -> str:
    return re.sub(r"^git-codecommit\.[^./]+", "git-codecommit.*", pattern)


def has_domain(remote: str) -> bool:
    """Not so for a short form such as `gh/acme/api`, an alias or a numeric address."""
    _, dot, ending = remote.partition("/")[0].rpartition(".")
    return bool(dot) and ending.isalpha()


def behind_alias(url: str) -> list[str]:
    """The URL with the real host, if the user's ssh configuration gives one.

    `ssh -G` is not asked, since it runs the commands of `Match exec` and may look up names.
    """
    found = _ADDRESS.fullmatch(url.lower())
    if not (found and ("ssh" in found["scheme"] if found["scheme"] else found["after_colon"])):
        return []
    alias, applies, hosts = found["host"], True, []
    for keyword, words in _ssh_settings("config"):
        if keyword == "match":  # Only `Match host PATTERNS` and its like can be judged here.
            is_plain = len(words) == 2 and words[0] in ("host", "originalhost")
            keyword, words = "host", words[1].split(",") if is_plain else []
        if keyword == "host":
            fitting = [word for word in words if fnmatchcase(alias, word.removeprefix("!"))]
            applies = bool(fitting) and not any(word.startswith("!") for word in fitting)
        elif keyword == "hostname" and applies:
            hosts += [word.replace("%h", alias) for word in words]
    start, end = found.span("host")
    return [found.string[:start] + host + found.string[end:] for host in hosts[:1]]


def _ssh_settings(pattern: str, includes_left: int = 3) -> list[tuple[str, list[str]]]:
    """Each line's keyword and words, with included files in their place."""
    from glob import glob

    folder, settings = os.path.expanduser("~/.ssh"), []
    for name in sorted(glob(os.path.expanduser(pattern), root_dir=folder)):
        for line in small_file(Path(folder, name)).splitlines():
            words = re.findall(r'"([^"]*)"|([^\s="]+)', line.partition("#")[0])
            keyword, *rest = [quoted or bare for quoted, bare in words] or [""]
            if keyword.lower() != "include":
                settings.append((keyword.lower(), [word.lower() for word in rest]))
            elif includes_left:
                settings += [
                    each for word in rest for each in _ssh_settings(word, includes_left - 1)
                ]
    return settings
