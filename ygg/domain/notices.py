"""Telling what a person typed from what a host sends in a prompt's place, or adds to it."""

import re

# A prompt that starts with one of these is the host's from start to end.
_NOTICE = re.compile(
    r"\s*(?:<(?:(?:task|agent|subagent|bash|system)[-_]notification|teammate-message|channel"
    r"|cross-session-message|peer-message|scheduled-task|turn_aborted|user_shell_command|tick"
    r"|bash-(?:input|stdout|stderr)|local-command-\w+)(?:>| \w+=)"
    r"|\[Request interrupted by user|\[SYSTEM NOTIFICATION|Stop hook feedback:"
    r"|This session is being continued from a previous conversation)"
)
# Gemini puts one hook's context into the next one's prompt.
_ADDED = re.compile(
    r"(?s)(?<!`)<(hook_context|ygg-context|session_context|system-reminder|task-notification"
    r"|environment_context|ide_opened_file|ide_diagnostics|command-message|command-name)>"
    r".*?(?:</\1>|\Z)|</?command-args>|\A<user_input mode=\"\w+\">|</user_input>\Z"
)


def typed(prompt: str) -> str:
    if _NOTICE.match(prompt):
        return ""
    rest = _ADDED.sub(" ", prompt)
    return "" if _NOTICE.match(rest) else rest.strip()
