"""Every verb, by task. A verb's module loads only when it runs, so each stays quick to start."""

from typing import NamedTuple


class Verbs(NamedTuple):
    module: str
    names: str
    """Each is the command of that name in the module."""
    summary: str = ""
    """Puts the first name in `ygg --help`, which loads no module and so cannot read docstrings."""


TASKS: dict[str, list[Verbs]] = {
    "Save and find": [
        Verbs("memories.save", "remember", "Save a decision, lesson or fact."),
        Verbs("memories.find", "recall search bootstrap", "Search the memories of all projects."),
        Verbs("memories.browse", "list", "List memories, newest first."),
        Verbs("memories.browse", "show", "Show one memory whole, with its relations."),
        Verbs("chats", "chats", "Search, read and resume past conversations, from any agent."),
        Verbs("admin.daemon", "ui", "See, search and fix memories in a browser."),
    ],
    "Correct and tidy": [
        Verbs("memories.change", "edit", "Change a memory's text, type, project or tags."),
        Verbs(
            "memories.change",
            "history revert",
            "List every change to a memory; `revert` goes back.",
        ),
        Verbs("memories.change", "pin unpin archive unarchive", "Put a memory first in the brief."),
        Verbs("memories.bulk", "tag undo"),
        Verbs("memories.relate", "supersede relate unrelate relations"),
        Verbs(
            "memories.delete", "delete reset", "Erase a memory and its history, on every machine."
        ),
        Verbs(
            "memories.review",
            "review quality",
            "Go through duplicates, conflicts and stale memories.",
        ),
        Verbs("memories.review", "consolidate unconsolidate"),
        Verbs("memories.project", "project off on"),
        Verbs("data.recovery", "repair"),
        Verbs("data.overview", "stats health reindex"),
    ],
    "Other machines": [
        Verbs("syncing.link", "link unlink", "Link two machines, so that they share one memory."),
        Verbs(
            "syncing.machines",
            "machines revoke",
            "List your machines; `revoke` cuts a lost one off.",
        ),
        Verbs("syncing.sync", "sync", "Sync through git, for machines that never see each other."),
        Verbs("syncing.space", "space", "Choose which projects go to which machines."),
        Verbs("syncing.demo", "demo"),
    ],
    "In and out": [
        Verbs(
            "data.transfer", "import", "Add memories from an export, another tool or your notes."
        ),
        Verbs("data.transfer", "export", "Write every memory and its history to a file."),
        Verbs(
            "data.recovery", "backup", "Keep dated backups; `restore` brings deleted memories back."
        ),
        Verbs("data.recovery", "restore"),
        Verbs("data.seed", "seed distill", "Learn from the transcripts and notes on this machine."),
        Verbs("data.follow", "follow", "Keep importing what your agents note for themselves."),
        Verbs("memories.notes", "vault materialize"),
    ],
    "Set up": [
        Verbs("admin.install", "install uninstall update redeploy", "Give your agents the memory."),
        Verbs(
            "admin.install",
            "doctor",
            "Check that everything works, and say how to fix what does not.",
        ),
        Verbs("admin.models", "setup recommend providers", "Set up search by meaning."),
        Verbs("admin.config", "config", "Show or change settings."),
        Verbs("admin.about", "completion help version"),
    ],
    "Agents": [
        Verbs("admin.install", "register hooks unhooks stophooks unstophooks"),
        Verbs("memories.handover", "handover"),
        Verbs("memories.notes", "export-native"),
        Verbs("loadout", "loadout"),
        Verbs("admin.agents", "mcp mcp-http hook"),
    ],
    "Daemon": [
        Verbs("admin.daemon", "status start stop restart logs serve"),
        Verbs("admin.tokens", "token"),
    ],
}

_ALL = [verbs for group in TASKS.values() for verbs in group]
MODULE_OF = {name: f"ygg.cli.{verbs.module}" for verbs in _ALL for name in verbs.names.split()}
