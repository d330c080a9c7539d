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
    """Each copy's changes become deliveries to the others. `step` makes some, and `flush` all."""

    def __init__(self, random, copies):
        self._random, self._copies = random, copies
        self._seen = {copy: {} for copy in copies}
        self._due = []
        for copy in copies:
            copy.mkdir()

    def step(self):
        self._notice()
        self._random.shuffle(self._due)
        doubles = []
        for _ in range(self._random.randint(0, len(self._due))):
            copy, name, content = delivery = self._due.pop()
            path, luck = copy / name, self._random.random()
            if content is None or luck < 0.6:
                self._deliver(*delivery)
            elif luck < 0.7:
                self._deliver(*delivery)
                doubles.append((copy_of(path, self._random.choice(COPY_NAMES)), content))
            elif not path.exists():
                self._due.insert(0, delivery)
                early = (path, content[: self._random.randrange(len(content))])
                put(*(early if luck < 0.9 else (stub_of(path), b"bplist00")))
        self._seen = {copy: files_of(copy) for copy in self._copies}
        for path, content in doubles:  # A conflicted copy travels on like any other file.
            put(path, content)

    def flush(self):
        """Returns whether there was anything to do."""
        self._notice()
        due, self._due = self._due, []
        for delivery in due:
            self._deliver(*delivery)
        self._seen = {copy: files_of(copy) for copy in self._copies}
        return bool(due)

    def _notice(self):
        for copy, before in self._seen.items():
            now = files_of(copy)
            for name in sorted(now.keys() | before.keys()):
                if now.get(name) != before.get(name) and name.suffix != ".icloud":
                    others = [each for each in self._copies if each != copy]
                    self._due += [(each, name, now.get(name)) for each in others]
            self._seen[copy] = now

    def _deliver(self, copy, name, content):
        stub_of(copy / name).unlink(missing_ok=True)
        if content is None:
            (copy / name).unlink(missing_ok=True)
        else:
            put(copy / name, content)
