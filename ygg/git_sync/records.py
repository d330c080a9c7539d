"""The places that this machine has synced with. In a file, so that they outlive the database."""

import msgspec

from ygg.errors import Refusal, YggError
from ygg.git_sync.caches import GitHome
from ygg.system.files import textfiles
from ygg.system.home import Home
from ygg.system.settings import Settings
from ygg_sync import atomic
from ygg_sync.git.errors import Refused
from ygg_sync.git.layout import Encryption
from ygg_sync.git.location import Kind, Location, bundle_at, repository_at
from ygg_sync.git.medium import Known
from ygg_sync.space_keys import SHARED


class RepositoryRecord(msgspec.Struct, omit_defaults=True):
    kind: Kind
    address: str
    remembered: bool = False
    """Whether plain `ygg sync` visits it. Not so for a bundle, or for the setting's repository."""
    auto: bool = False
    """Whether the daemon syncs it by itself."""
    last_sync: float | None = None
    reachable: bool | None = None
    error: str | None = None
    login: dict[str, str] = {}
    """The variables with which a person last reached it, for the daemon."""
    is_login_refused: bool = False
    unread_warnings: list[str] = []
    """From syncs that nobody watched. The next one that somebody runs shows them."""
    position: int | None = None
    """The store's, when the place last had all of it."""
    received_since: int = 0
    cleared: list[str] = []
    """The revoked machines that it is safe from: by a new key, or on the person's word."""
    known: Known = msgspec.field(default_factory=Known)

    @property
    def location(self) -> Location:
        return Location(self.kind, self.address)

    @property
    def space(self) -> str:
        return self.known.space or SHARED


def locate(given: str, *, bundle: bool = False) -> Location:
    try:
        return bundle_at(given) if bundle else repository_at(given)
    except Refused as error:
        raise Refusal(str(error)) from None


class Records:
    def __init__(self, home: Home, settings: Settings) -> None:
        self._git = GitHome(home)
        self._path = self._git.records
        self._setting = settings["sync_repo"].strip()
        self.all: list[RepositoryRecord] = []
        if self._path.exists():
            try:
                text = textfiles.read_text(self._path).strip() or "[]"
                self.all = msgspec.json.decode(text, type=list[RepositoryRecord])
            except ValueError as error:
                raise YggError(
                    f"{self._path} is damaged ({error}). Remove it, and name each repository "
                    "again with `ygg sync --repo`"
                ) from None
        for known in (record.known for record in self.all):
            if known.tip and not known.space:  # From release 0.1, which synced only `shared`.
                known.space = SHARED

    def from_setting(self) -> Location | None:
        return locate(self._setting) if self._setting else None

    def remembered(self) -> list[RepositoryRecord]:
        found = [record for record in self.all if record.remembered]
        configured = self.from_setting()
        if configured and configured not in (record.location for record in found):
            found.append(self.of(configured))
        return found

    def listed(self) -> list[RepositoryRecord]:
        return [*self.remembered(), *(each for each in self.all if each.kind == "bundle")]

    def of(self, location: Location) -> RepositoryRecord:
        return next(
            (each for each in self.all if each.location == location), RepositoryRecord(*location)
        )

    def keep(self, record: RepositoryRecord) -> None:
        if not any(each is record for each in self.all):
            self.all.append(record)
        self.save()

    def save(self) -> None:
        atomic.replace(self._path, msgspec.json.format(msgspec.json.encode(self.all)) + b"\n")
        if any(each.auto for each in self.all):
            self._git.auto_flag.touch(atomic.PRIVATE_FILE)
        else:
            atomic.remove(self._git.auto_flag)

    def forget(self, gone: list[RepositoryRecord]) -> None:
        """With their keys and caches. The records go last, so that a second try finds the rest."""
        self.all = [each for each in self.all if each not in gone]
        for record in gone:
            atomic.remove_tree(self._git.cache_of(record.address))
            self.drop_key(record.known.encryption)
        self.save()

    def drop_key(self, encryption: Encryption | None) -> None:
        """Unless a place still needs it."""
        if encryption and all(each.known.encryption != encryption for each in self.all):
            atomic.remove(self._git.keys / encryption.check)
