"""Playing an agent's host: hook processes, and MCP messages."""

import json
import subprocess
import sys
from contextlib import contextmanager

from tests.support.machine import PATIENCE_S, YGG


def with_deadlines(deadline_s, handshake_s):
    script = (
        "from ygg.agents.hooks import process; from ygg.__main__ import main, thin_client\n"
        f"process.DEADLINE_S, thin_client.INVOCATION_HANDSHAKE_S = {deadline_s}, {handshake_s}\n"
        "main()"
    )
    return [sys.executable, "-P", "-c", script]


# The real entry point with its deadlines lifted, so that a busy machine fails no test.
PATIENT_YGG = with_deadlines(PATIENCE_S, PATIENCE_S)


def run_hook(env, *arguments, payload=None, command=PATIENT_YGG):
    stdin = payload if isinstance(payload, bytes) else json.dumps(payload or {}).encode()
    done = subprocess.run(
        [*command, "hook", *arguments],
        input=stdin,
        env=env,
        capture_output=True,
        timeout=2 * PATIENCE_S,
    )
    assert done.returncode == 0
    assert b"Traceback" not in done.stderr
    return done


def context_of(done):
    return json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"] if done.stdout else ""


def request(method, id=1, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def tool_call(tool, **arguments):
    return request("tools/call", name=tool, arguments=arguments)


def text_of(reply, *, failed=False):
    assert reply["result"]["isError"] is failed, reply
    return reply["result"]["content"][0]["text"]


class StdioServer:
    """A real `ygg mcp`. Leaving the block closes its input, and expects a clean exit."""

    def __init__(self, env, prefix=(), command=YGG):
        self.process = subprocess.Popen(
            [*prefix, *command, "mcp"], env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            self.process.stdin.close()
            assert self.process.wait(PATIENCE_S) == 0
        finally:
            self.process.kill()
            self.process.stdout.close()

    def send(self, message):
        line = message if isinstance(message, bytes) else json.dumps(message).encode()
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def receive(self):
        return json.loads(self.process.stdout.readline())

    def ask(self, message):
        self.send(message)
        return self.receive()

    def call(self, tool, *, failed=False, **arguments):
        return text_of(self.ask(tool_call(tool, **arguments)), failed=failed)


@contextmanager
def gateway(env, *options, terminal=None):
    """The URL of a real `ygg mcp-http`."""
    command = [*YGG, "mcp-http", "--port", "0", *options]
    streams = {"stdin": terminal or subprocess.DEVNULL, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=env, **streams, stderr=terminal, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()
