"""What `tests.bench.everything` runs, in order. Each line leaves the home fit for the next.

A line is `[MARKS] ARGUMENTS`. The marks: `*` is repeated and the median taken, `t` runs on a
terminal, `p` on the second machine, and `1` may exit with 1.
In braces, `id` is a memory that no earlier line has used, and `same` is the last such one.
"""

VERBS = """
[*] --help
[*] help recall
[*] version
[*] completion bash
[] start
[*] status
[*t] status
[*] remember {text} --type decision
[*t] remember {text} --type decision
[*] recall {query}
[*t] recall {query}
[*] recall {query} --since 2w --by person
[*] search {query}
[*] bootstrap
[*] list
[*t] list
[*] list --tag topic7 --type fix
[*] list --space team0
[*] show {id}
[*] history {id}
[*] relations {id}
[*] chats
[*] chats search {query}
[*t] chats search {query}
[*] chats list
[*] chats list --file {file}
[*] chats show {chat}
[*] chats resume {chat} --dry-run
[] chats on --yes
[*] edit {id} {text}
[] revert {same} {first_change}
[] history {same} --erase --yes
[*] pin {id}
[] unpin {same}
[*] archive {id}
[] unarchive {same}
[] tag add chosen --project repo2 --type fix --yes
[] tag rename chosen picked --yes
[] tag remove picked --yes
[] undo
[] supersede {id} --by {id}
[] relate {other} solves {id}
[] unrelate {other} solves {same}
[] materialize {id} --output-dir {scratch}/notes
[*] project
[*] project list
[] project set repo2 --private
[] project merge repo2 repo0
[*] stats
[*] health
[*] handover
[] export-native --out {scratch}/AGENTS.md
[] export-native --out {scratch}/AGENTS.md --remove
[] off
[] on
[] review --limit 30
[] review --limit 30 --project repo1
[] quality
[] review --apply --yes
[] export --out {scratch}/export.jsonl
[] backup --to {scratch}/backups --once
[*] delete {id} --yes
[] restore
[] restore {same} --yes
[] chats forget {chat} --yes
[] reset --project repo3 --type fix --yes
[1] import {scratch}/records.jsonl
[] import {scratch}/export.jsonl
[] reindex
[] repair
[1] seed --dry-run
[] distill {scratch}/note.md --dry-run
[] follow on --yes
[*] follow
[] follow off
[] vault {scratch}/vault --yes
[] vault
[] vault --off
[] install --yes --no-service --host claude
[1] doctor
[] register --host claude
[] unhooks --host claude
[] hooks --host claude
[1] stophooks --host claude
[] unstophooks --host claude
[] redeploy
[*] config
[*] config list
[*] config get port
[] config set brief_tokens 1500
[] config unset brief_tokens
[] recommend
[] providers
[] setup --off
[] unconsolidate
[*] token
[] token new phone --space team0
[*] token list
[] token revoke phone
[*] ui --no-open
[*] logs
[] loadout rules analyze
[] loadout rules stats
[] loadout rules split --yes
[] loadout rules validate
[] loadout refresh --store {scratch}/store
[*] loadout match {query}
[] loadout resolve
[] loadout budget
[] loadout overlaps
[] loadout validate
[] loadout hook test --prompt {query}
[1] loadout doctor --store {scratch}/store
[*] space list
[] space new side
[] space set side --remote example.com/side/*
[] space move repo0 side --yes
[] space move repo0 shared --yes
[] sync --repo {scratch}/memory.git --init --yes
[*] sync --repo {scratch}/memory.git
[*] sync --list
[] sync --folder {scratch}/folder --init --yes
[*] sync --folder {scratch}/folder
[] sync --bundle {scratch}/memory.bundle --yes
[] link --all --json
[p] link {code} --yes
[*] link --sync
[*] link --list
[*] machines
[] machines rename desktop tower
[] space unshare team0 --with tower
[] space share team0 --with tower --yes
[] space accept team0 --yes
[] space leave team0 --yes --force
[] unlink tower
[1] revoke tower --yes
[] restart
[] chats off
[] project part
[] uninstall --yes
[] stop
[] demo
"""

# The verbs that no line runs.
LEFT_OUT = {
    "config edit": "It waits for an editor",
    "consolidate": "Its time is a model's",
    "update": "Its time is the installer's",
    "token approve": "It needs a remote client's sign-in",
    "serve": "`start` runs it",
    "mcp-http": "The daemon serves the same at /mcp",
    "mcp": "It is timed with the tools",
    "hook": "It is timed with the hooks",
    **dict.fromkeys(
        (
            f"loadout {verb}"
            for verb in "dead,explain,report,show,usage,memories health,memories index,"
            "memories stats,memories validate".split(",")
        ),
        "It reads one small file, and not the store",
    ),
}

TOOLS = [
    ("ygg_health", {}),
    ("ygg_recall", {"query": "{query}"}),
    ("ygg_recall", {"since": "2w"}),
    ("ygg_search", {"query": "{query}"}),
    ("ygg_bootstrap", {}),
    ("ygg_remember", {"content": "{text}", "type": "decision"}),
    ("ygg_get", {"id": "{id}"}),
    ("ygg_get", {"id": "{chat}"}),
    ("ygg_update", {"id": "{id}", "content": "{text}"}),
    ("ygg_materialize", {"id": "{id}"}),
]

_FAILURE = {"tool_input": {"command": "pytest"}, "error": "Exit code 1\nValueError: {query}"}
_ENDING = {"hook_event_name": "Stop", "transcript_path": "{transcript}"}
HOOKS = [
    ("session-start", "", {"source": "startup"}),
    ("prompt", ", a line", {"prompt": "{query}"}),
    ("prompt", ", a page", {"prompt": "{page}"}),
    ("tool", ", a failure", {"tool_name": "Bash", **_FAILURE}),
    ("tool", ", a file", {"tool_name": "Read", "tool_input": {"file_path": "{file}"}}),
    ("handover", "", _ENDING),
    ("stop", "", _ENDING),
]

VIEWS = "activity activity/{chat} review machines agent spaces backups memories memories/{id}"
