"""Finding, starting and ending other programs, so that Windows behaves as other systems do.

Windows looks for a program in the current folder first, which may be a stranger's repository. And
many of its programs only launch the real one, as Git's `git.exe` and a virtual environment's
`python.exe` do: ending the launcher would leave the real one holding our pipes.
"""

import os
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

Words = Sequence[str | os.PathLike[str]]

if sys.platform == "win32":
    import ctypes
    import errno

    NO_WINDOW = subprocess.CREATE_NO_WINDOW
    _SUSPENDED = 4
    _kernel = ctypes.WinDLL("kernel32")
    _kernel.CreateJobObjectW.restype = ctypes.c_void_p

    def find(name: str, among: Sequence[str] = ()) -> str | None:
        """The program's absolute path. A bare name is looked for only `among`, or on the PATH."""
        endings = os.environ.get("PATHEXT", ".COM;.EXE;.BAT;.CMD").lower().split(";")
        names = [name + ending for ending in endings if ending]
        if os.path.splitext(name)[1].lower() in filter(None, endings):
            names = [name]
        listed = (folder.strip('"') for folder in among or os.get_exec_path())
        folders = [""] if os.path.dirname(name) else filter(os.path.isabs, listed)
        paths = (os.path.join(folder, each) for folder in folders for each in names)
        return next(map(os.path.abspath, filter(os.path.isfile, paths)), None)

    class _Job(subprocess.Popen[Any]):
        """A process in a job object, which every process that it starts joins as well."""

        _job: ctypes.c_void_p | None = None
        _handle: int

        def __init__(self, args: Words, creationflags: int = 0, **options: Any) -> None:
            # Suspended, so that it starts nothing before it is in the job.
            super().__init__(args, creationflags=creationflags | _SUSPENDED, **options)
            process = ctypes.c_void_p(self._handle)
            self._job = ctypes.c_void_p(_kernel.CreateJobObjectW(None, None))
            _kernel.AssignProcessToJobObject(self._job, process)
            ctypes.WinDLL("ntdll").NtResumeProcess(process)

        def kill(self) -> None:
            _kernel.TerminateJobObject(self._job, 1)
            super().kill()

        def __del__(self) -> None:
            if self._job:
                _kernel.CloseHandle(self._job)
            super().__del__()

    def start(args: Words, **options: Any) -> "subprocess.Popen[Any]":
        """As Popen, but `kill` also ends what the process has started."""
        if not (program := find(os.fspath(args[0]))):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), args[0])
        return _Job([program, *args[1:]], **options)

else:
    import shutil

    NO_WINDOW = 0

    def find(name: str, among: Sequence[str] = ()) -> str | None:
        found = shutil.which(name, path=os.pathsep.join(among) or None)  # noqa: TID251
        return found and os.path.abspath(found)

    def start(args: Words, **options: Any) -> "subprocess.Popen[Any]":
        return subprocess.Popen(args, **options)


def run(
    args: Words, given: str | bytes | None, timeout_s: float | None, **options: Any
) -> "subprocess.CompletedProcess[Any]":
    """As `subprocess.run` with the output captured, but its time limit holds on Windows too."""
    pipe = subprocess.PIPE
    with start(args, stdin=pipe, stdout=pipe, stderr=pipe, **options) as process:
        try:
            out, messages = process.communicate(given, timeout_s)
        except BaseException:
            process.kill()
            raise
    return subprocess.CompletedProcess(args, process.returncode, out, messages)
