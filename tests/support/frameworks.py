"""What the tests of the frameworks share."""

import json
import re
from pathlib import Path

from ygg import Client
from ygg.system.places import projects

PAGE = Path(__file__).parents[2] / "docs" / "frameworks.md"
UNTRACED = {
    "LANGSMITH_TRACING": "false",
    "LANGSMITH_TRACING_V2": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_SDK_DISABLED": "true",
}


def example(heading):
    """The code under that heading of the manual."""
    return re.search(rf"(?s)## {heading}\n\n```python\n(.*?)```", PAGE.read_text("utf-8"))[1]


class Direct(Client):
    """Calls a `Local` store in place of a daemon, through JSON."""

    def __init__(self, local, folder=None):
        super().__init__(local.home.path, place=projects.locate(folder))
        self._local = local
        self.before_write = []
        """One of these is called before each write of keys."""

    def call_daemon(self, name, arguments, **_):
        if name == "write_keys" and self.before_write:
            self.before_write.pop()()
        sent = json.loads(json.dumps(arguments))
        return json.loads(json.dumps(self._local.engine.run(name, sent, **self._owner())))
