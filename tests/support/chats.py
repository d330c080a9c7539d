"""Conversations in a machine's own folder of Claude Code transcripts."""

import os
from contextlib import contextmanager
from itertools import count
from unittest.mock import patch

from tests.support.transcripts import append, claude_row

_seconds = count(1)


def claude_folder(machine):
    home = machine.client.home.path
    return home.with_name(f"{home.name}-claude")


def talk(machine, folder, session, *said, rows=(), since=1_790_000_000):
    """Adds prompts and answers in turn, then `rows`. Returns the transcript."""
    path = claude_folder(machine) / "projects" / "any" / f"{session}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    spoken = [claude_row(text, ("user", "assistant")[at % 2]) for at, text in enumerate(said)]
    about = {"cwd": str(folder), "sessionId": session}
    for row in (*spoken, *rows):
        append(path, row | about | {"timestamp": int(since) + next(_seconds)})
    return path


@contextmanager
def on(machine):
    with patch.dict(os.environ, CLAUDE_CONFIG_DIR=str(claude_folder(machine))):
        yield machine.client


def read(machine, *sync):
    with on(machine) as client:
        return client.chats_on(sync=sync)


def as_agent(machine, session, text, **fields):
    """Saves as the agent of that conversation would, from its shell."""
    with patch.dict(os.environ, CLAUDE_CODE_SESSION_ID=session):
        return machine.save(text, **fields)


def held(machine):
    """Each chat's title, with the name of its space."""
    return sorted((each["title"], each["space"]) for each in machine.client.chats(limit=0))


def said(machine, title):
    [found] = [each for each in machine.client.chats(limit=0) if each["title"] == title]
    return [turn["text"] for turn in machine.client.show_chat(found["id"])["turns"]]
