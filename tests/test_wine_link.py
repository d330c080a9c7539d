"""A Linux home linked with one in Windows' Python. `dev.py wine` sets that up and runs this."""

import json
import os
import shlex
import subprocess

import pytest

from tests.support.machine import eventually

WINDOWS_PYTHON = json.loads(os.environ.get("TEST_WINDOWS_PYTHON", "[]"))
pytestmark = pytest.mark.skipif(not WINDOWS_PYTHON, reason="`dev.py wine` runs it")


def holds(home, word):
    return any(word in path.read_bytes() for path in home.rglob("*") if path.is_file())


@pytest.mark.timeout(900)
@pytest.mark.parametrize("by", ["code", "command"])
def test_saves_and_deletes_go_each_way(machine, new_home, by):
    home = new_home("windows pc")
    settings = {name: value for name, value in os.environ.items() if name.startswith("YGG_")}
    settings |= {"YGG_HOME": f"Z:{home}", "YGG_MACHINE_NAME": "windows"}
    variables = [f"{name}={value}" for name, value in settings.items()]
    env, *rest = WINDOWS_PYTHON
    python = [env, *variables, *rest, "-P", "-m"]

    def windows(*arguments):
        done = subprocess.run(
            [*python, "ygg", *arguments, "--json"], input=b"", capture_output=True, timeout=240
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([*python, "ygg.daemon"], **pipes) as daemon:
        try:
            assert any(b"listening on" in line for line in daemon.stdout)
            ours = machine.save("Zebrafish at dawn")
            machine.save("Fire the kiln")
            theirs = windows("remember", "Quokka in the café ☕", "--project", "shop")["id"]
            if by == "code":
                windows("link", machine.client.invite()["code"])
            else:
                machine.run("link", "--via", shlex.join(python))
            eventually(lambda: "Quokka in the café ☕" in machine.texts())
            eventually(lambda: holds(home, b"Zebrafish"))

            windows("delete", ours, "--yes")
            machine.client.delete(id=theirs)
            for folder in (machine.home, home):
                for word in (b"ebrafish", b"uokka"):
                    eventually(lambda: not holds(folder, word))  # noqa: B023
            assert machine.texts() == ["Fire the kiln"]
            assert [each["content"] for each in windows("list")] == ["Fire the kiln"]
        finally:
            daemon.kill()
