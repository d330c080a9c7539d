"""Which saved text counts as quoting a command's error."""

import pytest

from ygg.domain.failures import Quoting, errors_in, phrases_of


def is_quoted(output, text):
    errors = errors_in(output, has_failed=True)
    return any(Quoting(text).quotes(phrase) for error in errors for phrase in phrases_of(error))


@pytest.mark.parametrize(
    ("output", "text"),
    [
        (
            "E   ImportError: cannot import name 'soft' from 'lib' (/home/b/lib/x.py)",
            "`ImportError: cannot import name 'soft' from 'lib' (/opt/a/y.py)`: pin lib",
        ),
        (
            "Error: listen EADDRINUSE: address already in use :::3001\n    at Server.listen",
            "EADDRINUSE means that the old dev server still runs",
        ),
        (
            "\x1b[31msrc/b.ts(90,2): error TS2307: Cannot find module 'zod' or its types.\x1b[0m",
            "src/a.ts(3,1): error TS2307: Cannot find module 'zod' or its types. Run pnpm i",
        ),
        (
            "panic: runtime error: invalid memory address or nil pointer dereference\r\npc=0x4a1",
            "`invalid memory address or nil pointer dereference` at 0x9f: call Init first",
        ),
        (
            "error: linker `cc` not found\n  |\nerror: could not compile `app`",
            "On linker `cc` not found, install build-essential",
        ),
        ("bash: line 7: pnpm: command not found", "pnpm: command not found: enable corepack"),
        (
            "fatal: refusing to merge unrelated histories",
            'For "refusing to merge unrelated histories", unshallow the clone',
        ),
    ],
)
def test_paths_lines_and_addresses_may_differ(output, text):
    assert is_quoted(output, text)


@pytest.mark.parametrize(
    ("output", "text"),
    [
        ("ModuleNotFoundError: No module named 'yaml'", "No module named 'django': install it"),
        ("bash: pnpm: command not found", "jq: command not found: install jq"),
        ("cat: a.txt: No such file or directory", "Python.h: No such file or directory"),
        ("OSError: tried 'libpng.dylib' (no such file), 'x' (no such file)", "a.h: No such file"),
        ("TypeError: value must be a string", "ValueError: value must be a string"),
        ("    raise ValueError('the kiln is cold')\nKeyError: 'x'", "the kiln is cold"),
    ],
)
def test_names_and_kinds_may_not(output, text):
    assert not is_quoted(output, text)
