"""The frameworks take seconds to import, so only the worker that runs their tests does it."""

import pytest

from tests.support.frameworks import UNTRACED, Direct


@pytest.fixture(autouse=True)
def untraced(monkeypatch):
    for name, value in UNTRACED.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def client(local):
    return Direct(local)


@pytest.fixture
def new_store(client):
    from ygg.adapters.langgraph import YggStore

    return lambda project="shop", client=client: YggStore(project=project, client=client)


@pytest.fixture
def store(new_store):
    return new_store()


@pytest.fixture
def new_tool(client):
    """A function that makes one call of the tool, as the SDK's runner does."""
    from ygg.adapters.anthropic import YggMemoryTool

    def make(project="shop", client=client):
        tool = YggMemoryTool(project=project, client=client)
        return lambda command, **given: tool.call({"command": command, **given})

    return make


@pytest.fixture
def tool(new_tool):
    return new_tool()


@pytest.fixture
def tool_error():
    from anthropic.lib.tools import ToolError

    return ToolError
