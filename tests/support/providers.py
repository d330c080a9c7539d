"""A stand-in for Dropbox and its like: it copies files late, in any order, and not always well."""

from tests.support.repositories import snapshot

COPY_NAMES = (
    "{stem} (desk's conflicted copy 2026-12-18){suffix}",
    "{stem}.sync-conflict-20261218-093000-ABCDEFG{suffix}",
    "{stem} 2{suffix}",
    "{stem}-DESKTOP-1{suffix}",
    "{stem}{suffix}.conflict1",
)


def files_of(folder):
    return {path.relative_to(folder): content for path, content in snapshot(folder).items()}


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def copy_of(path, form):
    return path.with_name(form.format(stem=path.stem, suffix=path.suffix))


def stub_of(path):
    return path.with_name(f".{path.name}.icloud")


class Provider:
    """For each name, the cloud has what a copy last did to it. `step` delivers some of that."""

    def __init__(self, random, copies):
        self._random, self._cloud = random, {}
        self._seen = {copy: {} for copy in copies}
        for copy in copies:
            copy.mkdir()

    def step(self):
        for copy, name in self._due():
            path, content, luck = copy / name, self._cloud.get(name), self._random.random()
            if luck < 0.4:
                self._deliver(copy, name)
            elif luck < 0.45 and content:
                self._cloud[copy_of(name, self._random.choice(COPY_NAMES))] = content
            elif luck < 0.6 and content and not path.exists():
                early = (path, content[: self._random.randrange(len(content))])
                put(*(early if luck < 0.55 else (stub_of(path), b"bplist00")))
        self._seen = {copy: files_of(copy) for copy in self._seen}

    def flush(self):
        """Returns whether there was anything to do."""
        for delivery in (due := self._due()):
            self._deliver(*delivery)
        self._seen = {copy: files_of(copy) for copy in self._seen}
        return bool(due)

    def _due(self):
        copies = {copy: files_of(copy) for copy in self._seen}
        for copy, now in copies.items():
            for name in self._seen[copy].keys() - now.keys():
                # Removing a stub removes the file that it stands for.
                self._cloud.pop(name.with_name(name.name.removesuffix(".icloud").lstrip(".")), None)
            self._cloud |= dict(now.items() - self._seen[copy].items())
        return [
            (copy, name)
            for copy, now in copies.items()
            for name in sorted(now.keys() | self._cloud.keys())
            if now.get(name) != self._cloud.get(name)
        ]

    def _deliver(self, copy, name):
        if name in self._cloud:
            stub_of(copy / name).unlink(missing_ok=True)
            put(copy / name, self._cloud[name])
        else:
            (copy / name).unlink(missing_ok=True)
