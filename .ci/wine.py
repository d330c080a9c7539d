"""Runs Windows' own CPython, and ygg in it, under Wine on Linux. `dev.py wine` calls this.

python3 .ci/dev.py wine             the demo, a link with a Linux home, and the suite
python3 .ci/dev.py wine --slice     the demo, the link, and the tests of what differs on Windows
python3 .ci/dev.py wine ARGS        only the suite; ARGS go to pytest

It needs x86-64 Linux, Wine (installed here if this is root on Debian), binutils and micromamba.
Everything else is kept in `.venv/wine`.
"""

import hashlib
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FOLDER = ROOT / ".venv" / "wine"
BASE, VENV, PREFIX = FOLDER / "python", FOLDER / "venv", FOLDER / "prefix"
SITE = VENV / "Lib" / "site-packages"
# A virtual environment's launcher, as every installer of ygg makes one.
PYTHON = ["wine", str(VENV / "Scripts" / "python.exe")]
VERSION = "3.12"
SLICE = ["tests/system/test_platforms.py", "-k", "not starts_over"]
SLICE_PACKAGES = ["pytest", "pytest-asyncio", "pytest-timeout", "hypothesis"]
ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "LANG": "C.UTF-8",
    "HOME": str(FOLDER),
    "WINEPREFIX": str(PREFIX),
    "WINEDEBUG": "-all",
    # Python crashes in Wine's own C runtime. The others would offer downloads and make menus.
    "WINEDLLOVERRIDES": "ucrtbase=n,b;mscoree,mshtml,winemenubuilder.exe=",
}
# The preloader reserves the addresses that Windows needs. Without it, Linux may have put the heap
# there, and a process then fails to start.
_DEBIAN_PACKAGES = ["wine", "wine64", "wine64-preloader"]
# cryptography needs this function, which Wine 8 has only under its older name.
_RANDOM_DLL = "LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n"
# Wine 8 lacks these. Python and the Anthropic SDK use them only if they find the names.
_HIDE_MISSING = """\
import _socket, _winapi
del _winapi.CopyFile2, _socket.TCP_KEEPIDLE, _socket.TCP_KEEPINTVL, _socket.TCP_KEEPCNT
"""


class Unavailable(Exception):
    """This machine cannot be set up, which says nothing about ygg."""


def _step(*command, **options):
    try:
        done = subprocess.run(
            [str(part) for part in command],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            **options,
        )
    except OSError as error:
        raise Unavailable(f"{command[0]} cannot be run: {error.strerror}") from None
    if done.returncode:
        raise Unavailable(f"{command[0]} failed: {(done.stderr or done.stdout).strip()[-500:]}")


def _install_wine():
    if shutil.which("wine"):
        return
    if os.geteuid() or not shutil.which("apt-get"):
        install = f"sudo apt install {' '.join(_DEBIAN_PACKAGES)}"
        raise Unavailable(f"Wine is not installed. On Debian: {install}")
    _step("apt-get", "update", "-qq")
    install = ["apt-get", "install", "-y", "-qq", "--no-install-recommends", *_DEBIAN_PACKAGES]
    _step(*install, env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"})


def _install_python():
    if (VENV / "pyvenv.cfg").exists():
        return
    shutil.rmtree(BASE, ignore_errors=True)
    from_conda_forge = ["--platform", "win-64", "--override-channels", "-c", "conda-forge"]
    _step("micromamba", "create", "-qy", "-p", BASE, *from_conda_forge, f"python={VERSION}")
    shutil.rmtree(BASE / "lib", ignore_errors=True)  # Wine could take it for `Lib`.
    (BASE / "DLLs" / "_wmi.pyd").unlink()  # It crashes Wine, and Python does without.
    (BASE / "random.def").write_text(_RANDOM_DLL)
    _step("ld", "-mi386pep", "--shared", "-o", "bcryptprimitives.dll", "random.def", cwd=BASE)
    for folder in (SITE, VENV / "Scripts"):
        folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(BASE / "Lib/venv/scripts/nt/python.exe", VENV / "Scripts")
    sources = (ROOT / part for part in ("", "sync", "certs", "migrations"))
    (SITE / "ygg.pth").write_text("".join(f"{_on_drive(path)}\n" for path in sources), "utf-8")
    (SITE / "wine_gaps.py").write_text(_HIDE_MISSING)
    (SITE / "wine.pth").write_text("import wine_gaps\n")
    (VENV / "pyvenv.cfg").write_text(
        f"home = {_on_drive(BASE)}\ninclude-system-site-packages = false\n", "utf-8"
    )


def _install_packages(uv, wanted):
    _install_python()
    listed = (ROOT / "pyproject.toml").read_bytes() + repr(wanted).encode()
    stamp = VENV / f"installed-{hashlib.sha256(listed).hexdigest()[:16]}"
    if not stamp.exists():
        for_windows = ["--python-platform", "windows", "--python-version", VERSION]
        requirements = ["-r", "pyproject.toml", *wanted]
        _step(uv, "pip", "install", *for_windows, "--target", SITE, *requirements, cwd=ROOT)
        stamp.touch()


def _make_prefix():
    _install_wine()
    if not (stamp := PREFIX / "ready").exists():
        if _run("wine", "winecfg", "-v", "win10", show=False):
            raise Unavailable("Wine does not start here")
        stamp.touch()


def _on_drive(path):
    return "Z:" + str(path).replace("/", "\\")


def _run(*command, show=True):
    """Through pipes, since under Wine Python dies at its start if a stream is a Linux file."""
    process = subprocess.Popen(
        command,
        cwd=ROOT,
        env=ENVIRONMENT,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    process.stdin.close()

    def relay():
        while chunk := os.read(process.stdout.fileno(), 65536):
            if show:
                os.write(sys.stdout.fileno(), chunk)

    relaying = threading.Thread(target=relay, daemon=True)
    relaying.start()
    process.wait()
    relaying.join(0.5)  # Wine's services keep the pipe open.
    return process.returncode


@contextmanager
def _wine(uv, packages):
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        raise Unavailable("it needs Linux on x86-64")
    for tool in ("micromamba", "ld"):
        if not shutil.which(tool):
            raise Unavailable(f"{tool} is not installed")
    PREFIX.mkdir(parents=True, exist_ok=True)
    try:
        with ThreadPoolExecutor() as pool:
            for job in (pool.submit(_make_prefix), pool.submit(_install_packages, uv, packages)):
                job.result()
        # One server for all steps, with its services started before any test takes their streams.
        subprocess.call(["wineserver", "--persistent"], env=ENVIRONMENT)
        _run("wine", "cmd", "/c", "exit", show=False)
        yield
    finally:
        if shutil.which("wineserver"):  # This ends the processes of our prefix, and no others.
            subprocess.call(["wineserver", "--kill"], env=ENVIRONMENT)


def _suite(*arguments):
    # Outside the checkout, or every test would stand in ygg's own repository.
    with tempfile.TemporaryDirectory(prefix="ygg-wine-") as scratch:
        ENVIRONMENT["PYTEST_DEBUG_TEMPROOT"] = _on_drive(scratch)
        return _run(
            *PYTHON, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--timeout=900", *arguments
        )


def _link(linux_python, *arguments):
    command = ["env", *(f"{name}={value}" for name, value in ENVIRONMENT.items()), *PYTHON]
    return subprocess.call(
        [linux_python, "-m", "pytest", "-q", "tests/test_wine_link.py", *arguments],
        cwd=ROOT,
        env=os.environ | {"TEST_WINDOWS_PYTHON": json.dumps(command)},
    )


def main(linux_python, uv, arguments):
    is_slice = arguments == ["--slice"]
    try:
        with _wine(uv, SLICE_PACKAGES if is_slice else ["--extra", "test", "--extra", "semantic"]):
            if arguments and not is_slice:
                return _suite(*arguments)
            # Compiling the daemon's modules is slow here, and must not count against its start.
            _run(*PYTHON, "-P", "-c", "import ygg.daemon.server")
            demo = _run(*PYTHON, "-P", "-m", "ygg", "demo")
            link = _link(linux_python, *(["-k", "code"] if is_slice else []))
            return int(any([demo, link, _suite(*(SLICE if is_slice else ()))]))
    except Unavailable as reason:
        print(f"The tests under Wine were skipped: {reason}.", file=sys.stderr)
        return 0 if is_slice else 1
