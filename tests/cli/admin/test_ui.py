import sys

import pytest

from tests.support.machine import eventually


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a real browser would open")
def test_the_address_is_printed_and_opened_and_holds_no_token(machine, tmp_path):
    opened, launcher = tmp_path / "opened", tmp_path / "launcher"
    launcher.write_text(f'#!/bin/sh\necho "$1" >> "{opened}"\n')
    launcher.chmod(0o700)
    screenless = dict.fromkeys(("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"), "")
    with_browser = screenless | {"BROWSER": str(launcher)}

    url = machine.run("ui", "--json", env=with_browser).json["url"]
    assert url.startswith(f"{machine.url}/#ticket=")
    assert machine.client.home.token() not in url
    assert "Open this address" in machine.run("ui", "--no-open", env=with_browser).err
    assert "Open this address" in machine.run("ui", env=screenless).err
    assert not opened.exists()

    printed = machine.run("ui", env=with_browser).out
    assert eventually(lambda: opened.exists() and opened.read_text()) == printed != url + "\n"
