"""Every verb, by task. A verb's module loads only when it runs, so each stays quick to start."""

from typing import NamedTuple


class Verbs(NamedTuple):
    module: str
    names: str
    """Each is the command of that name in the module."""
    summary: str = ""
    """Puts the first name in `ygg --help`, which loads no module and so cannot read docstrings."""


TASKS: dict[str, list[Verbs]] = {
    "Set up": [
        Verbs("admin.install", "install uninstall update redeploy", "Set up ygg for your agents."),
        Verbs("admin.status", "status", "Show how this machine stands, and the next step."),
        Verbs("admin.install", "doctor", "Check that everything works, and say how to fix it."),
        Verbs("admin.config", "config", "Show or change settings."),
        Verbs("admin.models", "setup recommend providers"),
        Verbs("admin.about", "completion help version"),
    ],
    "Save and find": [
        Verbs("memories.save", "remember", "Save a decision, lesson or fact."),
        Verbs("memories.find", "recall search bootstrap", "Search the memories of all projects."),
        Verbs("memories.browse", "list", "List memories, newest first."),
        Verbs("memories.browse", "show", "Show one memory in full."),
        Verbs("chats", "chats", "Search, read and resume past conversations, from any agent."),
        Verbs("admin.daemon", "ui", "See, search and fix memories in a browser."),
    ],
    "Correct and tidy": [
        Verbs(
            "memories.change",
            "edit history revert pin unpin archive unarchive",
            "Change a memory's text, type, project or tags.",
        ),
        Verbs("memories.bulk", "tag undo"),
        Verbs("memories.relate", "supersede relate unrelate relations"),
        Verbs("memories.delete", "delete reset", "Erase a memory, here and wherever it syncs to."),
        Verbs(
            "memories.review",
            "review quality consolidate unconsolidate",
            "Go through duplicates, conflicts and stale memories.",
        ),
        Verbs("data.recovery", "repair"),
        Verbs("data.overview", "stats health reindex"),
    ],
    "Other machines": [
        Verbs("syncing.link", "link unlink", "Link two machines, so that they share one memory."),
        Verbs("syncing.machines", "machines revoke", "List your machines."),
        Verbs("syncing.sync", "sync", "Sync now, or set up syncing through git or a folder."),
        Verbs("syncing.demo", "demo"),
    ],
    "Who can see what": [
        Verbs(
            "memories.project", "project", "Show the current project, or make it private or local."
        ),
        Verbs("syncing.space", "space", "Choose which projects go to which machines."),
        Verbs("memories.project", "off on", "Keep ygg out of this project, until `ygg on`."),
        Verbs("admin.tokens", "token"),
    ],
    "In and out": [
        Verbs(
            "data.transfer",
            "import export",
            "Add memories from an export, another tool or your notes.",
        ),
        Verbs(
            "data.recovery",
            "backup restore",
            "Keep daily backups, from which `ygg restore` undoes a delete.",
        ),
        Verbs("data.seed", "seed distill"),
        Verbs("data.follow", "follow"),
        Verbs("memories.notes", "vault materialize"),
    ],
    "Agents": [
        Verbs("admin.install", "register hooks unhooks stophooks unstophooks"),
        Verbs("memories.handover", "handover"),
        Verbs("memories.notes", "export-native"),
        Verbs("loadout", "loadout"),
        Verbs("admin.agents", "mcp mcp-http hook"),
    ],
    "Daemon": [Verbs("admin.daemon", "start stop restart logs serve")],
}

_ALL = [verbs for group in TASKS.values() for verbs in group]
MODULE_OF = {name: f"ygg.cli.{verbs.module}" for verbs in _ALL for name in verbs.names.split()}
