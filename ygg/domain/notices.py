"""Telling what a person typed from what a host sends in a prompt's place, or adds to it."""

import re

# A prompt that starts with one of these is the host's from start to end.
_NOTICE = re.compile(
    r"\s*(?:<(?:(?:task|agent|subagent|bash|system)[-_]notification|teammate-message|channel"
    r"|cross-session-message|peer-message|scheduled-task|turn_aborted|user_shell_command|tick"
    r"|bash-(?:input|stdout|stderr)|local-command-\w+)(?:>| \w+=)"
    r"|\[Request interrupted by user|\[SYSTEM NOTIFICATION|Stop hook feedback:"
    r"|This session is being continued from a previous conversation"
    r"|# AGENTS\.md instructions for )"
)
# Gemini puts one hook's context into the next one's prompt.
_ADDED = re.compile(
    r"(?s)(?<!`)<(hook_context|ygg-context|session_context|system[-_]reminder|task-notification"
    r"|environment_(?:context|details)|ide_opened_file|ide_diagnostics|current_datetime"
    r"|command-message)>.*?(?:</\1>|\Z)"
    r"|\A<user_(?:input|query)(?: mode=\"\w+\")?>|</user_(?:input|query)>(?=\s*(?:<|\Z))"
)
# What the person had open, selected or attached.
_ATTACHED = re.compile(
    r"(?s)(?<!`)<(ide_selection|editorContext|attachments|in-app-browser-context|file_content"
    r"|file(?= name=))(?: [^<>\n]*)?>.*?(?:</\1>|\Z)"
    r"|\A# (?:Context from my IDE setup|Files mentioned by the user|Selected text|In app browser):"
    r"(?:.*\n#+ My request(?: for Codex)?:|.*)"
    r"|\AHere is (?:a summary of changes in )?the user's (?:current )?editor context"
    r".*?(?:\n```\n|\Z)"
    r"|--- Content from referenced files ---.*?(?:--- End of content ---|\Z)"
)
# As Claude Code and pi record a slash command.
_COMMAND = re.compile(
    r"(?s)\A(?:<command-name>/?([^<]*)</command-name>|<skill name=\"([^\"]*)\".*?</skill>)\s*"
)
_ARGUMENTS = re.compile(r"</?command-args>")
# These steer the host, and ask nothing of the agent.
_HOSTS_COMMAND = re.compile(
    r"/(?:add-dir|agents|clear|compact|compress|config|context|cost|effort|exit|help|hooks|ide"
    r"|login|logout|mcp|memory|model|permissions|plugin|quit|rename|resume|rewind|stats|status"
    r"|theme|usage)(?:\s|\Z)"
)


def typed(prompt: str) -> str:
    """A slash command comes back as it was typed, with its name."""
    text = _ATTACHED.sub(" ", with_attachments(prompt)).strip()
    if command := _COMMAND.match(text):
        text = f"/{command[1] or command[2]} {_ARGUMENTS.sub('', text[command.end() :])}".strip()
    return "" if _HOSTS_COMMAND.match(text) else text


def with_attachments(prompt: str) -> str:
    """What the person typed, with whatever their editor sent along."""
    if _NOTICE.match(prompt):
        return ""
    rest = _ADDED.sub(" ", prompt)
    return "" if _NOTICE.match(rest) else rest.strip()
