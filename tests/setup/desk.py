"""A scratch user's agent configuration, with a stand-in service manager and no real host."""

import os
import shutil

from tests.support.service_managers import StandIn
from ygg.setup.hosts.config_file import ConfigFile

FOLDERS = {
    "claude": ".claude",
    "codex": ".codex",
    "gemini": ".gemini",
    "opencode": ".config/opencode",
    "cursor": ".cursor",
    "vscode": ".config/Code/User",
    "claude-desktop": ".config/Claude",
    "copilot": ".copilot/session-state",
    "qwen": ".qwen",
    "pi": ".pi/agent",
    "cline": ".cline",
    "kilo": ".config/kilo",
    "windsurf": ".codeium/windsurf",
    "devin": ".config/devin",
    "kiro": ".kiro",
    "zed": ".config/zed",
}


class Desk:
    def __init__(self, user, tmp_path, monkeypatch):
        self.user = user
        self.bin = tmp_path / "bin"
        self.manager = StandIn(self.bin, monkeypatch)
        # Whatever hosts the machine has must not be found.
        for program in ("env", "rm", "git", "ps"):
            if found := shutil.which(program):
                (self.bin / program).symlink_to(found)
        monkeypatch.setenv("PATH", str(self.bin))
        for name in ("APPDATA", "LOCALAPPDATA"):
            monkeypatch.delenv(name, raising=False)

    def has(self, *hosts):
        for host in hosts or FOLDERS:
            (self.user / FOLDERS[host]).mkdir(parents=True, exist_ok=True)

    def write(self, relative, content):
        path = self.user / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def read(self, relative):
        return ConfigFile(self.user / relative).value

    def files(self):
        """All that is in the user's folder, but for ygg's own home."""
        return {
            os.path.relpath(path, self.user): path.read_bytes()
            for path in self.user.rglob("*")
            if path.is_file() and ".yggdrasil" not in path.parts
        }
