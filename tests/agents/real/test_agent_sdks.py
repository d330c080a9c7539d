"""The manual's MCP recipes, with the real SDKs. One of them brings a Claude Code of 300 MB."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.agents.real.model import ANSWER
from tests.agents.real.world import MODEL, User, World
from tests.support.frameworks import UNTRACED, example

pytestmark = pytest.mark.hosts

SDKS = ["openai-agents==0.30.0", "claude-agent-sdk==0.2.205"]
# Read before any test replaces them: installing packages needs the machine's own settings.
_OUTSIDE = dict(os.environ)


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """One that has the SDKs, and not ygg."""
    from uv import find_uv_bin

    uv, folder = find_uv_bin(), tmp_path_factory.mktemp("sdks")
    for step in (["venv", "-p", sys.executable, folder], ["pip", "install", "-p", folder, *SDKS]):
        subprocess.run([uv, "--quiet", *step], env=_OUTSIDE, check=True)
    return folder / "bin" / "python"


@pytest.fixture
def world(tmp_path):
    made = World(tmp_path, tmp_path / "no clients")
    (made.bin / "ygg").symlink_to(Path(sys.executable).with_name("ygg"))
    yield made
    made.close()


@pytest.mark.parametrize(
    ("heading", "prefix"), [("OpenAI Agents SDK", ""), ("Claude Agent SDK", "mcp__ygg__")]
)
def test_the_recipe_recalls_and_saves(world, python, heading, prefix):
    user = User(world, "laptop")
    user.ygg("remember", "Ada is allergic to peanuts", "--project", "support-bot")
    calls = [
        {"name": f"{prefix}ygg_search", "arguments": {"query": "Ada"}},
        {"name": f"{prefix}ygg_remember", "arguments": {"content": "Ada asked on a Tuesday"}},
    ]
    (world.folder / "calls.json").write_text(json.dumps(calls))
    variables = UNTRACED | {"OPENAI_BASE_URL": f"{MODEL}/v1", "OPENAI_API_KEY": "dummy"}
    assert user.run(python, "-c", example(heading), env=variables).out == f"{ANSWER}\n"
    assert "allergic to peanuts" in (world.folder / "requests.jsonl").read_text()
    [saved] = user.ygg("list", "--by", "agent", "--json").json
    assert (saved["content"], saved["project"]) == ("Ada asked on a Tuesday", "support-bot")
