"""A lived-in home of any size: repositories, spaces, memories of every kind, and chats.

Projects and words both follow Zipf's law, so the first project is far larger than the others.
"""

import itertools
import json
import random
import subprocess
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path

from tests.bench.upstream_driver import WORDS
from tests.support.transcripts import append, claude_row, claude_tool
from ygg import Client
from ygg.domain.keys import new_key
from ygg.store.transaction import batches
from ygg.store.writes.claiming import set_record
from ygg.system.places.claude_folders import slug_of
from ygg_sync.space_keys import SHARED

MEMORIES_PER_REPOSITORY, MEMORIES_PER_SPACE, MEMORIES_PER_CHAT = 200, 2000, 5
_YEAR_S = 365 * 86400
_TYPES = {"lesson": 35, "fix": 20, "decision": 20, "convention": 10, "reference": 10}
_TYPES |= {"follow_up": 3, "project_status": 2}


def _zipf(count):
    return list(itertools.accumulate(1 / rank for rank in range(1, count + 1)))


class Writer:
    """Makes texts of invented words, or of the sentences in a folder of JSON Lines."""

    def __init__(self, seed, folder=None):
        self.chance, self._weights = random.Random(seed), _zipf(len(WORDS))
        files = sorted(Path(folder).rglob("memories.jsonl")) if folder else []
        rows = (json.loads(line) for file in files for line in file.read_bytes().splitlines())
        self._sentences = [row["content"].split()[:15] for row in rows]

    def words(self, count):
        if not self._sentences:
            return " ".join(self.chance.choices(WORDS, cum_weights=self._weights, k=count))
        endless = (word for _ in itertools.count() for word in self.chance.choice(self._sentences))
        return " ".join(itertools.islice(endless, count))


def environment(user):
    return {
        "HOME": str(user),
        "PATH": "/usr/bin:/bin",
        "LANG": "C.UTF-8",
        "TERM": "xterm",
        "YGG_MACHINE_NAME": user.name,
        "YGG_PORT": "0",
        "YGG_SYNC_PORT": "0",
        "YGG_SYNC_HOST": "127.0.0.1",
    }


def build(user, count, writer, ygg):
    """Odd repositories are in named spaces. Chats are read from transcripts, by the real verb."""
    client, repositories = Client(user / ".yggdrasil"), max(4, count // MEMORIES_PER_REPOSITORY)
    spaces = [
        client.new_space(f"team{number}", remotes=[f"example.com/team{number}/*"])["id"]
        for number in range(max(1, count // MEMORIES_PER_SPACE))
    ]
    space_of = {}
    with client.in_process() as context:
        with context.store.write() as transaction:
            for number in range(repositories):
                name, team = f"repo{number}", number // 2 % len(spaces)
                space_of[name] = space = spaces[team] if number % 2 else SHARED
                remote = f"example.com/{'me' if space == SHARED else f'team{team}'}/{name}"
                for step in (["init", "-q", "--template="], ["remote", "add", "origin", remote]):
                    (user / "code" / name).mkdir(parents=True, exist_ok=True)
                    given = [each.replace("example.com/", "git@example.com:") for each in step]
                    subprocess.run(["git", *given], cwd=user / "code" / name, check=True)
                fields = [f"remote:{remote}", *(["claimed"] if space != SHARED else [])]
                set_record(context, transaction, name, space, dict.fromkeys(fields, True))
        names = writer.chance.choices(list(space_of), cum_weights=_zipf(repositories), k=count)
        for batch in batches(list(enumerate(names)), 2000):
            with context.store.write() as transaction:
                transaction.add(
                    context.change(new_key(space_of[name]), _memory(writer, name, number / count))
                    for number, name in batch
                )
    for name in names[: count // MEMORIES_PER_CHAT]:
        write_transcript(user, name, writer)
    env = environment(user) | {"YGG_AUTOSTART": "off"}
    consents = [f"--sync={space}" for space in (SHARED, *spaces)]
    subprocess.run([ygg, "chats", "on", "--yes", *consents], env=env, cwd=user, capture_output=True)
    assert len(client.chats(limit=0)) == count // MEMORIES_PER_CHAT


def _memory(writer, project, share):
    chance = writer.chance
    return {
        "content": writer.words(30),
        "project": project if chance.random() > 0.002 else "global",
        "type": chance.choices(list(_TYPES), list(_TYPES.values()))[0],
        "created_at": time.time() - _YEAR_S * (1 - share),
        f"tag:topic{chance.randrange(100)}": True,
        **({"pinned": True} if chance.random() < 0.001 else {}),
    }


def write_transcript(user, project, writer):
    """Five turns, which make a chat of about 8 KB. Returns the file."""
    chance, cwd = writer.chance, user / "code" / project
    session, rows = str(uuid.UUID(int=chance.getrandbits(128))), []
    for _ in range(5):
        test = f"pytest tests/test_{chance.choice(WORDS[:300])}.py"
        failure = f"Exit code 1\nValueError: {writer.words(4)}"
        rows += [
            claude_row(writer.words(40)),
            *claude_tool("Bash", failure, is_error=True, command=test),
            *claude_tool("Edit", "ok", file_path=str(cwd / f"{chance.choice(WORDS[:300])}.py")),
            *claude_tool("Bash", "passed", command=test),
            claude_row([{"type": "text", "text": writer.words(160)}], "assistant"),
        ]
    at = datetime.fromtimestamp(time.time() - chance.uniform(0, _YEAR_S), UTC).isoformat()
    file = user / ".claude" / "projects" / slug_of(str(cwd)) / f"{session}.jsonl"
    file.parent.mkdir(parents=True, exist_ok=True)
    append(file, *(row | {"sessionId": session, "cwd": str(cwd), "timestamp": at} for row in rows))
    return file
