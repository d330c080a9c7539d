"""Runs ygg or its checks from a clone, after setting up `.venv` there. Needs only Python 3.11+.

python3 .ci/dev.py demo [TEXT]      any verb of ygg
python3 .ci/dev.py test [ARGS]      the tests; ARGS go to pytest
python3 .ci/dev.py lint             ruff, mypy and import-linter
python3 .ci/dev.py prepare          only sets up what the two above need
python3 .ci/dev.py wine [ARGS]      the demo and the tests in Windows' Python; see wine.py
python3 .ci/dev.py wheels           whether every platform gets its dependencies without a compiler

DEV_VENV names another folder than `.venv`, to try another Python beside the usual one.
"""

import hashlib
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / os.environ.get("DEV_VENV", ".venv")
SCRIPTS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = SCRIPTS / ("python.exe" if os.name == "nt" else "python")
# onnxruntime has no wheels for 3.15, so the tests of built-in models are skipped there.
TEST = "test,semantic" if sys.version_info < (3, 15) else "test"
EXTRAS = dict.fromkeys(("test", "wine", "wheels"), f"[{TEST}]")
EXTRAS |= dict.fromkeys(("lint", "prepare"), f"[{TEST},lint]")
# Without cached bytecode, every process that a test starts takes several times as long.
ENVIRONMENT = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}


def run(*command, cwd=ROOT):
    return subprocess.call([str(part) for part in command], cwd=cwd, env=ENVIRONMENT)


def installer():
    """Debian's Python comes without ensurepip, so use whichever installer there is."""
    if uv := shutil.which("uv") or shutil.which("uv", path=Path(sys.executable).parent):
        return [uv, "pip", "install", "--python", PYTHON]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    if subprocess.call([PYTHON, "-m", "ensurepip"], **quiet) == 0:
        # Most of what the tests' packages hold is never imported.
        return [PYTHON, "-m", "pip", "install", "--disable-pip-version-check", "--no-compile"]
    if subprocess.call([sys.executable, "-m", "pip", "--version"], **quiet) == 0:
        return [sys.executable, "-m", "pip", "--python", PYTHON, "install"]
    sys.exit("This Python has no pip. On Debian or Ubuntu: sudo apt install python3-venv")


def stamp_of(extras):
    wanted = (ROOT / "pyproject.toml").read_bytes() + f"{extras}{ROOT}".encode()
    return VENV / f"installed-{hashlib.sha256(wanted).hexdigest()[:16]}"


def set_up(extras):
    # The linters' environment has all that the other tasks need.
    if PYTHON.exists() and any(stamp_of(each).exists() for each in (extras, EXTRAS["lint"])):
        return
    print(f"Setting up {VENV} (once)...", file=sys.stderr)
    if not PYTHON.exists() and run(sys.executable, "-m", "venv", "--clear", "--without-pip", VENV):
        sys.exit(f"{VENV} could not be created.")
    if run(*installer(), "--quiet", "--editable", f".{extras}"):
        sys.exit("The dependencies could not be installed; see the messages above.")
    stamp_of(extras).touch()


def main(task, *arguments):
    set_up(EXTRAS.get(task, ""))
    if task == "prepare":
        return 0
    if task == "test":
        # Tests mostly wait for other processes, so more workers than cores still pay.
        workers = min(8, (os.cpu_count() or 1) + 2)
        return run(PYTHON, "-m", "pytest", "-q", "-n", workers, "--dist", "worksteal", *arguments)
    if task == "lint":
        checks = (["ruff", "check"], ["ruff", "format", "--check"], ["lint-imports", "--no-logo"])
        checks += (["mypy"], ["mypy", "--platform", "win32", "--cache-dir", ".mypy_cache/win32"])
        with ThreadPoolExecutor(2) as pool:
            return max(pool.map(lambda check: run(SCRIPTS / check[0], *check[1:]), checks))
    if task == "wine":
        import wine

        return wine.main(PYTHON, SCRIPTS / "uv", list(arguments))
    if task == "wheels":
        import wheels

        return wheels.main(SCRIPTS / "uv")
    return run(PYTHON, "-P", "-m", "ygg", task, *arguments, cwd=None)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("ygg needs Python 3.11 or later.")
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
