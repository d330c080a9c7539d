"""Where each host of `ygg.agents.hosts` keeps its files on this machine."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ygg.agents.hosts import HOSTS, CommandHooks, Description
from ygg.errors import YggError
from ygg.setup import launch
from ygg.setup.hosts.config_file import ConfigFile, read_bytes
from ygg.system import environment
from ygg_sync import programs

SERVER = "yggdrasil"
PLUGIN = "ygg"
_VARIABLE = re.compile(r"\$\{(\w+):-(.*?)\}/?(.*)")


class Hooks(NamedTuple):
    path: Path
    form: CommandHooks


class Host:
    def __init__(self, about: Description) -> None:
        self.about, self.key, self.name = about, about.key, about.name
        is_windows = launch.platform() == "win32"
        self.folder = _first_folder(about.folders_on.get(launch.platform(), about.folders))
        # The first gets the entry. The host reads the others too.
        self.server_files = sorted(
            map(self._path, about.server.files),
            key=lambda path: (not _names_server(path), not path.exists()),
        )
        self.hooks: Hooks | None = None
        if about.hooks and not (is_windows and about.hooks.windows_shell == "unknown"):
            self.hooks = Hooks(self._path(about.hooks.file), about.hooks)
        self.script = self._path(about.script.file) if about.script else None
        self.instructions = self._path(about.instructions) if about.instructions else None

    def is_found(self) -> bool:
        return (
            any(self._path(sign).exists() for sign in self.about.signs)
            or self.server_files[0].exists()
            or bool(self.about.program and programs.find(self.about.program))
        )

    def has_plugin(self) -> bool:
        """ygg's own plugin, which brings the server and the hooks with it."""
        with suppress(YggError, AttributeError):
            if self.key == "claude" and self.hooks:
                return any(_our_plugins(self.hooks.path, "enabledPlugins"))
            if self.key == "codex":
                plugins = _our_plugins(self.server_files[0], "plugins")
                return any(entry.get("enabled", True) for entry in plugins)
        return self.key == "gemini" and (self.folder / "extensions" / PLUGIN).is_dir()

    def _path(self, written: str) -> Path:
        if not written.startswith(("~", "$")):
            return self.folder / written
        root, rest = _split(written)
        return root / rest


def all_hosts() -> list[Host]:
    return list(map(Host, HOSTS))


def _our_plugins(path: Path, key: str) -> list[Any]:
    plugins = ConfigFile(path).value.get(key, {})
    return [entry for name, entry in plugins.items() if name.startswith(f"{PLUGIN}@")]


def folder_variables() -> list[str]:
    """Those by which a person moves a host's files."""
    found = (_VARIABLE.fullmatch(folder) for host in HOSTS for folder in host.folders)
    return [each[1] for each in found if each]


def _first_folder(choices: tuple[str, ...]) -> Path:
    paths = [
        path
        for root, rest in map(_split, choices)
        for path in (root.glob(rest) if "*" in rest else [root / rest])
    ]
    return next(filter(Path.is_dir, paths), paths[0])


def _split(written: str) -> tuple[Path, str]:
    """The folder that a path starts with, and the rest of it."""
    if found := _VARIABLE.fullmatch(written):
        return environment.folder(found[1], Path(found[2])), found[3]
    start, _, rest = written.partition("/")
    roots = {"~": Path.home, "$config": environment.config_folder, "$apps": _applications_folder}
    return roots[start](), rest


def _applications_folder() -> Path:
    if launch.platform() == "darwin":
        return Path.home() / "Library" / "Application Support"
    if launch.platform() == "win32":
        return environment.folder("APPDATA", Path.home() / "AppData" / "Roaming")
    return environment.config_folder()


def _names_server(path: Path) -> bool:
    with suppress(YggError):
        return f'"{SERVER}"'.encode() in (read_bytes(path) or b"")
    return False
