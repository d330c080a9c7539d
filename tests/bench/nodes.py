"""A ygg daemon behind the same methods as the reference's driver, so one scenario runs on both."""

import hashlib
import itertools
import json
import random
import subprocess
import sys
from pathlib import Path

from tests.bench.harness import resident_mib
from tests.bench.upstream_driver import UpstreamNode, _metadata, corpus
from ygg import Client
from ygg.store.writes.claiming import set_record
from ygg_sync.space_keys import SHARED, key_in

_LOAD_BATCH = 2000


def queries(count, seed=0):
    """Five words of a stored text, common ones included."""
    chance = random.Random(seed)
    return [" ".join(chance.sample(text.split()[1:], 5)) for _, text in corpus(count)]


class ReferenceNode(UpstreamNode):
    def __init__(self, *given, venv, **options):
        super().__init__(*given, venv=venv, **options)
        self.command = self.argv
        self.prompt_hook = [self.argv[0], next(venv.rglob("ygg_user_prompt.py"))]

    def record_repositories(self, count, spaces):
        """It has neither."""


class YggNode(UpstreamNode):
    def __init__(self, home, api_port, sync_port, venv=sys.prefix, **options):
        super().__init__(home, api_port, sync_port, venv=Path(venv), **options)
        self.command = self.argv = [str(Path(venv, "bin", "ygg"))]
        self.prompt_hook = [*self.command, "hook", "prompt"]
        del self.env["YGG_ENGINE_URL"], self.env["PYTHONPYCACHEPREFIX"]
        self.client = Client(self.home / ".yggdrasil")
        self.db = self.client.home.database
        self.env["YGG_ENGINE_TOKEN"] = self.client.home.ensure_token()
        self.pid = None
        self.space_of = {}
        self.spaces = []

    def record_repositories(self, count, spaces):
        """As if each had been saved in. With spaces, half of them are under those spaces' rules."""
        self.spaces = [
            self.client.new_space(f"team{n}", remotes=[f"example.com/team{n}/*"])["id"]
            for n in range(spaces)
        ]
        with self.client.in_process() as context, context.store.write() as transaction:
            for n in range(count):
                space = self.spaces[n // 2 % spaces] if spaces and n % 2 else SHARED
                owner = "me" if space == SHARED else f"team{n // 2 % spaces}"
                fields = [f"remote:example.com/{owner}/repo{n}", f"root:{n + 1:040x}"]
                fields += [] if space == SHARED else ["claimed"]
                set_record(context, transaction, f"repo{n}", space, dict.fromkeys(fields, True))

    def put_in_space(self, name, projects):
        """Later loads go there, and links carry it beside `shared`."""
        held = {space["name"]: space["id"] for space in self.client.spaces()}
        id = held.get(name) or self.client.new_space(name)["id"]
        for project in projects:
            self.client.move_project(project, id)
            self.space_of[project] = id

    def start(self, timeout=60.0):
        self.pid = json.loads(self.run("start", "--json"))["pid"]
        return self

    def stop(self):
        self.run("stop")

    def run(self, *arguments):
        command = [*self.argv, *map(str, arguments)]
        return subprocess.check_output(command, env=self.env, cwd=self.home, text=True)

    def bulk_load(self, n, seed=0):
        pairs = corpus(n, seed)
        with self.client.in_process() as context:
            while batch := list(itertools.islice(pairs, _LOAD_BATCH)):
                with context.store.write() as transaction:
                    transaction.add(self._change(context, *pair) for pair in batch)

    def link(self, other, name=""):
        """Returns when the first sync is done."""
        spaces = [SHARED, *{*other.space_of.values(), *other.spaces}]
        assert self.client.link(other.client.invite(spaces=spaces)["code"], name=name)["in_sync"]

    def reconcile(self):
        assert all(peer["in_sync"] for peer in self.client.sync_peers())

    def usage(self):
        return {"rss_mib": resident_mib(self.pid), "peak_rss_mib": resident_mib(self.pid, "VmHWM")}

    def _change(self, context, project, text):
        metadata = _metadata(project, text)
        fields = {name: metadata[name] for name in ("project", "type", "source")}
        digits = hashlib.sha256(f"id {text}".encode()).hexdigest()[:32]
        key = key_in(self.space_of.get(project, SHARED), "ygg_", digits)
        return context.change(key, {"content": text, **fields})
