"""The prompt hook as the real Claude Code times it: python -m tests.bench.claude_hook FOLDER

FOLDER is where `pytest -m hosts` installed the clients, with TEST_CLIENTS set to it.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from contextlib import closing
from datetime import datetime
from pathlib import Path

from tests.agents.real.world import User, World
from tests.bench import harness
from tests.bench.nodes import YggNode
from tests.bench.upstream_driver import corpus

_PROMPT_WORDS = 12
_STREAMS = ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]


def hook_times_ms(user, prompts):
    """In one conversation, by the times on the client's events for each hook's start and end."""
    command = user.command("claude", "-p", *_STREAMS, "--include-hook-events")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=user.env, **pipes) as claude:
        for prompt in prompts:
            message = {"type": "user", "message": {"role": "user", "content": prompt}}
            print(json.dumps(message), file=claude.stdin, flush=True)
            events = []
            while (event := json.loads(claude.stdout.readline()))["type"] != "result":
                if event.get("hook_event") == "UserPromptSubmit":
                    events.append(event)
            start, end = (datetime.fromisoformat(each["written_at"]) for each in events)
            yield (end - start).total_seconds() * 1000, "recalled-memory" in events[1]["output"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clients", type=Path)
    parser.add_argument("--memories", type=int, default=10_000)
    parser.add_argument("--prompts", type=int, default=30)
    options = parser.parse_args()
    prompts = [" ".join(text.split()[1 : 1 + _PROMPT_WORDS]) for _, text in corpus(options.prompts)]
    print("| Prompt hook | Median, ms | First, ms | Against bare Python | With memories |")
    print("|---|--:|--:|--:|--:|")
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(World(Path(folder), options.clients)) as world,
    ):
        (world.folder / "calls.json").write_text("[]")
        user = User(world, "laptop")
        YggNode(user.home, 0, 0).bulk_load(options.memories)
        user.ygg("config", "set", "autostart", "off")
        for served, form in (("on", "In the MCP server"), ("off", "As a command")):
            user.ygg("config", "set", "served_hook", served)
            user.ygg("install", "--yes", "--host", "claude")
            for verb, daemon in (("start", ""), ("stop", ", no daemon")):
                user.ygg(verb)
                times, spoke = zip(*hook_times_ms(user, prompts), strict=True)
                bare = harness.median_ms(lambda: subprocess.call([sys.executable, "-c", ""]), 15)
                median = statistics.median(times)
                figures = f"{median:.0f} | {times[0]:.0f} | {median / bare:.2f}x | {sum(spoke)}"
                print(f"| {form}{daemon} | {figures} |")


if __name__ == "__main__":
    main()
