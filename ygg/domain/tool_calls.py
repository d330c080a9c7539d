"""What the hosts' tools do, told from their names and arguments. A tool hook loads this first."""

import os
import re

SHELL_TOOLS = ("bash", "shell", "run_shell_command", "powershell", "exec_command", "shell_command")
EDITING_TOOLS = (
    "edit",
    "write",
    "multiedit",
    "notebookedit",
    "write_file",
    "replace",
    "create",
    "editor",
)
PATCH_TOOLS = ("apply_patch", "patch")
READING_TOOLS = ("read", "read_file", "read_many_files", "view")
# In the names of the hosts' own tools, and of those that MCP servers commonly have.
WEB_WORDS = "websearch web_search fetch browse navigate scrape crawl".split()
_DOWNLOADERS = "curl wget http https xh lynx w3m links iwr irm invoke-webrequest invoke-restmethod"
_READING_IN_GH = ("issue", "pr", "api", "gist", "search", "release")
_OWN_HOSTS = r"(?:localhost|127\.[\d.]+|\[::1\]|0\.0\.0\.0)(?![\w.@-])(?!:\w*@)"
_PATH_ARGUMENTS = ("file_path", "filePath", "absolute_path", "notebook_path", "path", "file")
FOLDER_ARGUMENTS = ("workdir", "dir_path", "directory", "working_directory", "cwd")
CHANGING_FOLDER = ("cd", "pushd", "chdir", "Set-Location", "Push-Location")
PATCH_HEADINGS = ("*** Update File: ", "*** Add File: ", "*** Delete File: ", "*** Move to: ")
_FILE_PRINTERS = ("cat", "head", "tail", "sed", "nl", "bat", "less", "type", "Get-Content")
# What these print is somebody's text, so an error in it is none of theirs.
_LOOKING = (*_FILE_PRINTERS, *"cd ls rg grep find echo wc sort tree diff pwd awk jq".split())
_LOOKING_IN_GIT = ("diff", "log", "show", "status", "blame", "grep")
_QUOTED = r"""'[^']*'?|"[^"]*"?"""
_WORD_OR_END = re.compile(rf"""(?:[^ \t\n;|&'"]+|{_QUOTED})+|[\n;|&]""")
_MAX_FILES = 20
_MAX_COMMAND_CHARACTERS = 4000


class ToolUse:
    """One call. `command` is empty unless it ran a shell."""

    def __init__(self, tool: str, arguments: object) -> None:
        self.tool = tool.lower()
        given = arguments if isinstance(arguments, dict) else {"command": arguments}
        self.arguments: dict[str, object] = given
        self.command = self._text("command", "cmd") if self.tool in SHELL_TOOLS else ""

    def edited(self) -> list[str]:
        if self.tool in EDITING_TOOLS:
            return self._named()
        is_patch = self.tool in PATCH_TOOLS or "apply_patch" in self.command
        patch = self._text("command", "patchText", "patch", "input") if is_patch else ""
        if not patch:
            return []
        headings = (line for line in patch.splitlines() if line.startswith(PATCH_HEADINGS))
        steps = self._steps_in_folders()
        folder = next((folder for folder, step in steps if step[0] == "apply_patch"), "")
        paths = [os.path.join(folder, line.partition(": ")[2].strip()) for line in headings]
        return paths[:_MAX_FILES]

    def touched(self) -> list[str]:
        """The files that it read or edited. Codex reads with `cat` and `sed`."""
        if self.tool in READING_TOOLS:
            return self._named()
        printed = [
            os.path.join(folder, _as_path(word))
            for folder, (program, *words) in self._steps_in_folders()
            if program in _FILE_PRINTERS
            for word in words
            if word[0] not in "-<>" and not word.strip("'\"").rstrip("p").replace(",", "").isdigit()
        ]
        return self.edited() or printed[:_MAX_FILES]

    def reads_web(self) -> bool:
        """Whether it may have brought a stranger's text into the conversation."""
        if not self.command:
            return any(word in self.tool for word in WEB_WORDS)
        for step in self._steps():
            words = [word.strip("'\"()").lower() for word in step]
            programs = [os.path.basename(word.rpartition("(")[2]) for word in words]
            if words[0] == "gh" and "".join(words[1:2]) in _READING_IN_GH:
                if "create" not in words[2:3]:
                    return True
            elif words[0] not in _LOOKING and not {*_DOWNLOADERS.split()}.isdisjoint(programs[:4]):
                addresses = [word for word in words if "://" in word] or words
                own = [re.match(rf"(?:\w+://)?{_OWN_HOSTS}", each) for each in addresses]
                if not (any(own) if addresses is words else all(own)):
                    return True
        return False

    def last_folder(self) -> str:
        """Where the command leaves its shell, from where it began."""
        return self._steps_in_folders()[-1][0]

    def only_looks(self) -> bool:
        return not self.working_steps()

    def working_steps(self) -> list[list[str]]:
        """The words of each program that does more than look."""
        return [
            step
            for step in self._steps()
            if step[0] not in _LOOKING
            and not (step[0] == "git" and "".join(step[1:2]) in _LOOKING_IN_GIT)
        ]

    def hides_failure(self) -> bool:
        """In `pytest | tail`, the exit code is that of the last program."""
        if ";" not in self.command and "\n" not in self.command:
            return "|" in self.command
        return "|" in self.command or bool(re.search("[;\n]", re.sub(_QUOTED, "", self.command)))

    def gist(self) -> str:
        """The command without what an agent varies between tries: folder, flags, redirections."""
        steps = [step for step in self._steps() if step[0] not in _LOOKING]
        words = (word for step in steps for word in step if word[0] != "-" and ">" not in word)
        return " ".join(words)

    def _steps_in_folders(self) -> list[tuple[str, list[str]]]:
        """Each step with the folder that it runs in, and last an empty one for the end."""
        folder = previous = self._text(*FOLDER_ARGUMENTS) if self.command else ""
        pushed: list[str] = []
        outside: list[str] = []  # The folder before each subshell that is open.
        found = []
        for step in self._steps():
            if step[0].startswith("("):
                outside.append(folder)
                step[0] = step[0].lstrip("(")
            if ends_subshell := bool(outside) and step[-1].endswith(")"):
                step[-1] = step[-1].rstrip(")")
            program, *words = [word for word in step if word] or [""]
            found.append((folder, [program, *words]))
            if program in CHANGING_FOLDER:
                pushed += [folder] if program.lower().startswith("push") else []
                target = next((word for word in words if word == "-" or word[0] != "-"), "~")
                entered = previous if target == "-" else os.path.join(folder, _as_path(target))
                folder, previous = entered, folder
            elif program in ("popd", "Pop-Location") and pushed:
                folder = pushed.pop()
            if ends_subshell:
                folder = outside.pop()
        return [*found, (folder, [""])]

    def _steps(self) -> list[list[str]]:
        """The words of each program that the command runs. What is quoted splits nothing."""
        steps: list[list[str]] = [[]]
        for word in _WORD_OR_END.findall(self.command[:_MAX_COMMAND_CHARACTERS].replace(">&", ">")):
            if word in "\n;|&":
                steps.append([])
            else:
                steps[-1].append(word)
        return [step for step in steps if step]

    def _named(self) -> list[str]:
        several = self.arguments.get("include") or self.arguments.get("paths")
        paths = several if isinstance(several, list) else [self._text(*_PATH_ARGUMENTS)]
        return [path for path in paths if isinstance(path, str) and path][:_MAX_FILES]

    def _text(self, *names: str) -> str:
        for name in names:
            value = self.arguments.get(name)
            value = value[-1] if isinstance(value, list) and value else value  # `bash -c TEXT`
            if isinstance(value, str) and value:
                return value
        return ""


def _as_path(word: str) -> str:
    return os.path.expanduser(word).strip("'\"")


def states_failure(output: str) -> bool:
    """Gemini and Copilot give the exit code only in the output's last lines."""
    for line in output[-300:].lower().splitlines():
        if line.startswith("exit code: ") or (line.startswith("<") and "with exit code " in line):
            code = line.rpartition(" ")[2].rstrip(">")
            return code.lstrip("-").isdigit() and code != "0"
    return False
