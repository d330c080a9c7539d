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
        Verbs("save", "remember", "Save a decision, lesson or fact."),
        Verbs("find", "recall search bootstrap", "Search the memories of all projects."),
        Verbs("browse", "list", "List memories, newest first."),
        Verbs("browse", "show", "Show one memory whole, with its relations."),
        Verbs("ui", "ui", "See, search and fix memories in a browser."),
    ],
    "Correct and tidy": [
        Verbs("change", "edit", "Change a memory's text, type, project or tags."),
        Verbs("change", "history revert", "List every change to a memory; `revert` goes back."),
        Verbs("change", "pin unpin archive unarchive", "Put a memory first in the brief."),
        Verbs("relate", "supersede relate unrelate relations"),
        Verbs("delete", "delete reset", "Erase a memory and its history, on every machine."),
        Verbs("review", "review quality", "Go through duplicates, conflicts and stale memories."),
        Verbs("review", "consolidate unconsolidate"),
        Verbs("project", "project"),
        Verbs("off", "off on"),
        Verbs("repair", "repair"),
        Verbs("overview", "stats health reindex"),
    ],
    "Other machines": [
        Verbs("link", "link unlink", "Link two machines, so that they share one memory."),
        Verbs("machines", "machines revoke", "List your machines; `revoke` cuts a lost one off."),
        Verbs("sync", "sync", "Sync through git, for machines that never see each other."),
        Verbs("space", "space", "Choose which projects go to which machines."),
        Verbs("demo", "demo"),
    ],
    "In and out": [
        Verbs("transfer", "import", "Add memories from an export, another tool or your notes."),
        Verbs("transfer", "export", "Write every memory and its history to a file."),
        Verbs("backup", "backup", "Keep dated backups; `restore` brings deleted memories back."),
        Verbs("restore", "restore"),
        Verbs("seed", "seed distill", "Learn from the transcripts and notes on this machine."),
        Verbs("notes", "vault materialize"),
    ],
    "Set up": [
        Verbs("install", "install uninstall update redeploy", "Give your agents the memory."),
        Verbs("doctor", "doctor", "Check that everything works, and say how to fix what does not."),
        Verbs("models", "setup recommend providers", "Set up search by meaning."),
        Verbs("config", "config", "Show or change settings."),
        Verbs("about", "completion help version"),
    ],
    "Agents": [
        Verbs("install", "register hooks unhooks stophooks unstophooks"),
        Verbs("handover", "handover"),
        Verbs("native", "export-native"),
        Verbs("loadout", "loadout"),
        Verbs("agents", "mcp mcp-http hook"),
    ],
    "Daemon": [Verbs("daemon", "status start stop restart logs token serve")],
}

_ALL = [verbs for group in TASKS.values() for verbs in group]
MODULE_OF = {name: f"ygg.cli.{verbs.module}" for verbs in _ALL for name in verbs.names.split()}
