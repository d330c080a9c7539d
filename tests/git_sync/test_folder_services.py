"""Synced folders with real daemons, and with real services in network namespaces of their own."""

import re
import shutil
import subprocess
from contextlib import ExitStack, closing, contextmanager

import pytest

from tests.support.machine import eventually
from tests.support.network import Network
from tests.support.repositories import carry, snapshot

_CONFIG = """<configuration version="35">
  <folder id="ygg" path="{folder}" fsWatcherEnabled="true" fsWatcherDelayS="1" rescanIntervalS="2">
    <device id="{own}"/><device id="{other}"/>
  </folder>
  <device id="{own}"/>
  <device id="{other}"><address>tcp://{address}:22000</address></device>
  <gui enabled="false"/>
  <options>
    <listenAddress>tcp://0.0.0.0:22000</listenAddress>
    <globalAnnounceEnabled>false</globalAnnounceEnabled>
    <localAnnounceEnabled>false</localAnnounceEnabled>
    <relaysEnabled>false</relaysEnabled>
    <natEnabled>false</natEnabled>
    <urAccepted>-1</urAccepted>
    <crashReportingEnabled>false</crashReportingEnabled>
    <autoUpgradeIntervalH>0</autoUpgradeIntervalH>
    <reconnectionIntervalS>5</reconnectionIntervalS>
    <startBrowser>false</startBrowser>
  </options>
</configuration>"""


@pytest.fixture
def network(new_machine):
    with closing(Network(new_machine)) as made:
        yield made


@contextmanager
def running(host, *command):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*host.prefix, *map(str, command)], env=host.env, **quiet) as process:
        try:
            yield
        finally:
            process.terminate()


def run(host, *command, check=True):
    words = [*host.prefix, *map(str, command)]
    return subprocess.run(words, env=host.env, check=check, capture_output=True, text=True)


def holds(folder, text):
    try:
        return any(text in content for content in snapshot(folder).values())
    except FileNotFoundError:  # The service is still at work.
        return True


def test_a_change_in_the_folder_is_noticed_without_being_asked(new_machine, local, tmp_path):
    folder, laptop = tmp_path / "ygg.folder", new_machine("auto")
    laptop.run("sync", "--folder", folder, "--init", "--auto", "on")
    for text in ("glaze", "kiln"):  # The second time, the whole folder is another one.
        local.save(text)
        carry(local, folder)
        eventually(lambda text=text: text in laptop.texts())
        shutil.copytree(folder.rename(tmp_path / text), folder)
    laptop.save("clay")
    eventually(lambda: holds(folder, b"clay"))


@pytest.mark.needs("syncthing")
def test_between_two_syncthing_daemons(network, tmp_path):
    hosts = [network.host(name, f"192.0.2.{n}/24") for n, name in enumerate(("laptop", "desk"), 1)]
    homes = [tmp_path / f"syncthing{n}" for n in (1, 2)]
    folders = [tmp_path / f"Sync{n}" for n in (1, 2)]
    ids = []
    for host, home in zip(hosts, homes, strict=True):
        made = run(host, "syncthing", "generate", "--home", home, "--no-default-folder")
        ids.append(re.search(r"Device ID: (\S+)", made.stdout + made.stderr)[1])
    for at in (0, 1):
        folders[at].mkdir()
        peer = {"other": ids[1 - at], "address": f"192.0.2.{2 - at}"}
        (homes[at] / "config.xml").write_text(
            _CONFIG.format(folder=folders[at], own=ids[at], **peer)
        )
    laptop, desk = hosts
    doomed = laptop.save("zq001qz goes")
    desk.save("glaze")
    for host, folder in zip(hosts, folders, strict=True):  # Before either has the other's files.
        host.run("sync", "--folder", folder / "ygg", "--init", "--auto", "on")
    with ExitStack() as services:
        for host, home in zip(hosts, homes, strict=True):
            serve = "syncthing serve --no-browser --no-restart --no-upgrade --home".split()
            services.enter_context(running(host, *serve, home))
        eventually(lambda: laptop.texts() == desk.texts() == ["glaze", "zq001qz goes"])
        desk.client.delete(doomed)
        laptop.save("kiln")
        eventually(lambda: laptop.texts() == desk.texts() == ["glaze", "kiln"])
        eventually(lambda: not any(holds(folder, b"zq001qz") for folder in folders))


@pytest.mark.needs("rclone")
def test_through_rclone_and_webdav_with_machines_that_are_never_on_together(network, tmp_path):
    server = network.host("server", "192.0.2.1/24", start=False)
    laptop, desk = (network.host(name, start=False) for name in ("laptop", "desk"))
    (cloud := tmp_path / "cloud").mkdir()
    remote = ":webdav,url='http://192.0.2.1:8080':"
    secret = {"YGG_SYNC_PASSPHRASE": "a long passphrase"}

    def awake(host, *verb):
        folder = tmp_path / f"{host.name}-copy"
        folder.mkdir(exist_ok=True)
        run(host, "rclone", "sync", remote, folder)
        printed = host.run(*verb).out if verb else ""
        host.run("sync", "--folder", folder, "--init", "--encrypt", env=secret)
        run(host, "rclone", "sync", folder, remote)
        return printed

    with running(server, "rclone", "serve", "webdav", cloud, "--addr", "192.0.2.1:8080"):
        eventually(lambda: not run(laptop, "rclone", "lsf", remote, check=False).returncode)
        doomed = re.search(r"ygg_\w+", awake(laptop, "remember", "zq001qz goes"))[0]
        awake(desk, "remember", "glaze")
        before = snapshot(cloud)
        awake(desk, "delete", doomed, "--yes")
        awake(laptop)
    assert ["glaze" in (out := laptop.run("list").out), "zq001qz" in out] == [True, False]
    assert (len(before.keys() - snapshot(cloud).keys()), holds(cloud, b"glaze")) == (1, False)
