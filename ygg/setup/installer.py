"""The plan behind each verb that sets ygg up or takes it off again."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from ygg.agents.hosts import HANDOVER, PROMPT, START, STOP
from ygg.errors import Refusal, YggError
from ygg.models import catalog, files, headless
from ygg.setup import schedule, update, yggdrasil_memory
from ygg.setup.hosts import entries, registration
from ygg.setup.hosts.config_file import InstallRecord
from ygg.setup.hosts.entries import Want
from ygg.setup.hosts.locations import Host, all_hosts
from ygg.setup.hosts.registration import Wish, chosen_hosts
from ygg.setup.hosts.survey import survey
from ygg.setup.plan import InstallPlan
from ygg.system.home import Home
from ygg.system.settings import SETTINGS, Settings
from ygg_sync import atomic

WISHES = {
    "register": Wish(server=Want.ADD),
    "hooks": Wish(hooks=Want.ADD),
    "unhooks": Wish(hooks=Want.REMOVE, older_kinds=(START, PROMPT)),
    "stophooks": Wish(stop_hook=Want.ADD),
    "unstophooks": Wish(stop_hook=Want.REMOVE, older_kinds=(STOP,)),
}
_NO_HOSTS = "No agent host was found. Install one and run this again, or name it with --host"
_USE_HOSTS = "Or use your agents' own quota: `ygg stophooks --with host`"
# These choose how one command runs, so nobody expects them to reach the service.
_PER_COMMAND = ("user_id", "namespace", "autostart")


class Setup:
    """`keys` names hosts. With none, all that are found are meant."""

    def __init__(self, home: Home, keys: Sequence[str] = ()) -> None:
        self.home, self.keys = home, keys
        self.hosts = chosen_hosts(keys)
        self.record = InstallRecord(home)

    def older_is_active(self) -> bool:
        return yggdrasil_memory.find(self.home).is_active or any(
            map(registration.older_parts, all_hosts())
        )

    def older_stores_to_import(self) -> list[Path]:
        stores = []
        for store in yggdrasil_memory.find(self.home).stores:
            with suppress(YggError):  # Doctor reports a store that cannot be read.
                if yggdrasil_memory.awaits_import(self.home, store):
                    stores.append(store)
        return stores

    def install(
        self, *, retire: bool, stores: Sequence[Path], with_service: bool, settings: dict[str, str]
    ) -> InstallPlan:
        plan, current = InstallPlan(), Settings(self.home)
        if self.home.path.exists() and is_open_to_others(self.home):
            private = partial(self.home.path.chmod, atomic.PRIVATE_FOLDER)
            plan.add("Home", self.home.path, "close it to other users", private)
        for key, value in settings.items():
            if current[key] != value:
                act = partial(current.set, key, value)
                plan.add("Settings", self.home.config, f"{key} = {value}", act)
        if retire:
            yggdrasil_memory.plan_retiring(plan, self.home, yggdrasil_memory.find(self.home))
            plan.notes.append(
                "yggdrasil-memory's files stay where they are. Uninstall its package when you like."
            )
        for store in stores:
            yggdrasil_memory.plan_import(plan, self.home, store)
        # Its engine is stopping, so even a host that was not named must not be left calling it.
        taken_over = [host for host in all_hosts() if retire and registration.older_parts(host)]
        self.hosts += [host for host in taken_over if host not in self.hosts]
        self._add(plan, self.hosts, Wish(Want.ADD, Want.ADD, Want.REFRESH, retire=retire))
        if not self.hosts:
            plan.notes.append(_NO_HOSTS + ".")
        if with_service:
            schedule.plan_adding(plan, self.home)
        plan.notes += _cautions()
        return plan

    def one_part(self, verb: str) -> InstallPlan:
        plan, wish = InstallPlan(), WISHES[verb]
        able = [host for host in self.hosts if _can_take(host, wish)]
        if Want.ADD not in (wish.server, wish.hooks, wish.stop_hook):
            return self._add(plan, self.hosts if self.keys else all_hosts(), wish)
        if not self.hosts:
            plan.problems.append(_NO_HOSTS)
        elif self.keys or not able:
            plan.problems += [f"{h.name} has no such hook" for h in self.hosts if h not in able]
        return self._add(plan, able, wish)

    def stop_hooks(self, distiller: str | None) -> InstallPlan:
        plan, saved = self.one_part("stophooks"), Settings(self.home)
        if distiller and saved["distill_with"] != distiller:
            act = partial(saved.set, "distill_with", distiller)
            plan.add("Settings", self.home.config, f"distill_with = {distiller}", act)
        if not self.hosts:
            return plan
        settings = Settings(self.home, {"distill_with": distiller or ""})
        try:
            plan.notes.append(f"Distilling: {headless.check_ready(settings)}.")
        except YggError as error:
            other = "" if headless.is_chosen(settings) else f". {_USE_HOSTS}"
            plan.problems.append(f"the hook learns nothing until a model is ready: {error}{other}")
        if headless.is_chosen(settings):
            plan.notes += [
                f"{host.name}'s conversations are skipped: ygg has no command to ask for them."
                for host in self.hosts
                if not headless.program_of(headless.host_for(settings, host.key))
                and _can_take(host, WISHES["stophooks"])
            ]
        return plan

    def turn_end_hooks(self) -> InstallPlan:
        """For chats and notes. None is added against an earlier choice, or for another home."""
        plan, lacking = InstallPlan(), []
        for host in filter(_lacks_turn_end, self.hosts):
            entry = entries.server_entry(host, registration.read(host.server_files[0]))
            is_taken = entries.is_our_server(entry) and entries.server_home(entry) != self.home.path
            if is_taken or {host.key, f"{host.key} hooks"} & {*self.record.left_out}:
                plan.notes.append(
                    f"{host.name} has no hooks of this home, so what it writes is read late."
                )
            else:
                lacking.append(host)
        return self._add(plan, lacking, Wish(hooks=Want.ADD, only_kind=HANDOVER))

    def redeploy(self) -> InstallPlan:
        """An update from a shell without YGG_HOME must not move the agents to an empty store."""
        wish = Wish(Want.REFRESH, Want.REFRESH, Want.REFRESH, keep_homes=True)
        plan = self._add(InstallPlan(), all_hosts(), wish)
        try:
            choice = catalog.chosen(Settings(self.home))
            # A newer ygg may need more packages for the model that is already in use.
            if choice and choice.backend == "builtin" and not files.has_whole_extra():
                update.plan_extra(plan, vital=False)
        except Refusal as error:
            plan.notes.append(f"The model's packages were not checked: {error}.")
        schedule.plan_refreshing(plan, self.home)
        return plan

    def uninstall(self) -> InstallPlan:
        hosts = self.hosts if self.keys else all_hosts()
        plan = self._add(InstallPlan(), hosts, Wish(Want.REMOVE, Want.REMOVE, Want.REMOVE))
        plan.notes += [
            f"{host.name} still has ygg's plugin. Remove it there."
            for host in hosts
            if host.has_plugin()
        ]
        if not self.keys:
            schedule.plan_removing(plan, self.home)
            # Any later command may start a daemon, which would go on reading.
            with suppress(YggError):  # Settings that cannot be read start nothing.
                for key, what in (("chats", "conversations"), ("follow", "the hosts' notes")):
                    if Settings(self.home).lookup(key) == ("on", "config"):
                        stop = partial(Settings(self.home).set, key, None)
                        plan.add("Settings", self.home.config, f"stop reading {what}", stop)
            if self.home.database.exists():
                plan.notes.append(f"Your memories stay in {self.home.path}.")
            if self.home.database.with_stem(f"{self.home.database.stem}-chats").exists():
                plan.notes.append("So do chats. `ygg chats off --erase` erases this machine's.")
            plan.notes.append("To remove the program too, uninstall the package ygg-memory.")
        return plan

    def note_choice(self, verb: str) -> None:
        """What was left out on purpose, so that doctor does not ask for it."""
        keys = [host.key for host in self.hosts]
        hooks = [f"{key} hooks" for key in keys]
        if verb == "install":
            # A host that an earlier run connected is not left out by naming another one now.
            others = [host.key for host in survey(self.home).waiting if host.key not in keys]
            self.record.choose(without=others, wanted=[*keys, *hooks])
        elif verb == "register":
            self.record.choose(wanted=keys)
        elif verb == "hooks":
            self.record.choose(wanted=hooks)
        elif verb == "unhooks":
            self.record.choose(without=hooks)
        elif verb == "uninstall" and self.keys:
            self.record.choose(without=keys)

    def _add(self, plan: InstallPlan, hosts: Sequence[Host], wish: Wish) -> InstallPlan:
        for host in hosts:
            registration.plan_host(plan, host, wish, self.home, self.record)
        return plan


def is_open_to_others(home: Home) -> bool:
    """Whether other users have access to the home, as yggdrasil-memory leaves it."""
    return os.name == "posix" and bool(home.path.stat().st_mode & 0o077)


def _can_take(host: Host, wish: Wish) -> bool:
    if wish.stop_hook is Want.ADD:
        return bool(host.script or (host.hooks and host.hooks.form.triggers(STOP)))
    return wish.hooks is not Want.ADD or bool(host.hooks or host.script or host.instructions)


def _lacks_turn_end(host: Host) -> bool:
    if host.has_plugin() or not host.about.dialect.has_transcripts:
        return False
    if hooks := host.hooks:
        return bool(entries.missing_triggers(hooks.form, HANDOVER, registration.read(hooks.path)))
    return bool(host.script and not host.script.exists())


def _cautions() -> list[str]:
    notes = []
    exported = [
        f"YGG_{key.upper()}"
        for key in SETTINGS
        if key not in _PER_COMMAND and os.environ.get(f"YGG_{key.upper()}")
    ]
    if exported:
        notes.append(
            f"The service and desktop hosts do not see this shell's {', '.join(exported)}. "
            "`ygg config set` keeps a setting for all."
        )
    if any(part.startswith(("archive-v", "environments-v")) for part in Path(sys.prefix).parts):
        notes.append(
            "This ygg runs from uv's cache, which may be cleaned. "
            "Install it with `uv tool install`, then run `ygg redeploy`."
        )
    return notes
