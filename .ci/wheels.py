"""Checks that every platform gets ygg's dependencies as wheels. `dev.py wheels` calls this."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PLATFORMS = {
    "Windows x64": "x86_64-pc-windows-msvc",
    "macOS Apple silicon": "aarch64-apple-darwin",
    "macOS Intel": "x86_64-apple-darwin",
}
VERSIONS = ("3.11", "3.12", "3.13", "3.14", "3.15")
OLDEST_MACOS = "14.0"
# The exceptions that docs/platforms.md names.
FROM_SOURCE = {"x86_64-apple-darwin": ["--no-binary", "zeroconf"]}
KNOWN_GAPS = {
    ("macOS Intel", "3.14", "semantic"),
    *((name, "3.15", "semantic") for name in PLATFORMS),
}


def _missing(uv, target, version, extras):
    """Why it does not resolve, or an empty string."""
    command = [uv, "pip", "compile", "-q", "pyproject.toml", "--only-binary", ":all:"]
    command += ["--python-platform", target, "--python-version", version, *extras]
    command += FROM_SOURCE.get(target, [])
    environment = os.environ | {"MACOSX_DEPLOYMENT_TARGET": OLDEST_MACOS}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    return done.stderr.strip() if done.returncode else ""


def main(uv):
    has_failed = False
    for name, target in PLATFORMS.items():
        for version in VERSIONS:
            for part, extras in (("core", []), ("semantic", ["--extra", "semantic"])):
                reason = _missing(uv, target, version, extras)
                is_known = (name, version, part) in KNOWN_GAPS
                verdict = "no wheels, as documented" if is_known else f"FAILED\n{reason}"
                success = "ok now, so `ygg setup` can offer it" if is_known else "ok"
                print(f"{name}, Python {version}, {part}: {verdict if reason else success}")
                has_failed |= bool(reason) and not is_known
    return int(has_failed)
