"""Whether the chosen way of distilling can work."""

from ygg.models import chat, headless
from ygg.models.host_commands import LAUNCHES
from ygg.system.settings import Settings


def check(settings: Settings) -> str:
    """Says what is ready, or raises. A host is only looked for, since a question costs quota."""
    if not headless.is_chosen(settings):
        chat.ChatModel(settings).ask_json("Answer in JSON.", 'Answer {"ok": true}')
        return f"{settings['bg_model']} answers"
    wanted = dict.fromkeys(headless.host_for(settings, writer) for writer in LAUNCHES)
    if not (found := list(filter(headless.program_of, wanted))):
        cause = f"no command called {' or '.join(wanted)} is on the PATH"
        raise chat.Unavailable(cause, "Install it, or change distill_with")
    return f"{', '.join(found)}, with at most {settings['distill_daily_calls']} calls a day"
