"""The state of a machine's chats in words, as `status`, `doctor` and `chats` give it."""

import time

from ygg.domain.shapes import ChatsStatus

_MOST_NAMED = 5


def line(status: ChatsStatus) -> str:
    said = [f"{status['chats']} chat{'s' * (status['chats'] != 1)}"]
    if status["sync"]:
        local = f", except {status['local']} local" if status["local"] else ""
        few, many = status["sync"][:_MOST_NAMED], len(status["sync"][_MOST_NAMED:])
        said.append(f"sent within {', '.join(few)}{f' and {many} more' * bool(many)}{local}")
    elif status["on"]:
        said.append("this machine's are not synced")
    if not status["on"]:
        said.append("no conversation is read until `ygg chats on`")
    elif read_at := status["read_at"]:
        said.append(time.strftime("last read %Y-%m-%d %H:%M", time.localtime(read_at)))
    return "; ".join(said)


def problems(status: ChatsStatus) -> list[str]:
    lines = [f"{each['file']}: {each['reason']}" for each in status["problems"][:_MOST_NAMED]]
    more = status["unreadable"] - len(lines)
    return lines + ([f"{more} more files"] if more else [])
