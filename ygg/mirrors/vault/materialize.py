"""Writing one memory as a Markdown note. It is a copy: edits to it are never read back.

The note has front matter, the heading `# TYPE: PROJECT`, and the text. Writing it again refreshes
it, or takes a longer id if it was edited or the name is taken. A move keeps it. It is refused
inside a vault that does not hold the memory's space.
"""

import os
import re
from pathlib import Path

from ygg.domain.jsontype import Json
from ygg.domain.memory import Memory
from ygg.errors import Refusal, YggError, explain
from ygg.mirrors.vault import files, leftovers, markdown, marks
from ygg.mirrors.vault.note import check_held
from ygg.mirrors.vault.vault import held_spaces
from ygg.store.context import Context
from ygg.store.log import changes, lineage
from ygg.store.placing.projects import Projects
from ygg.system.files import userfiles
from ygg_sync import atomic

DEFAULT_FOLDER = "vault/04-learnings"
_LABEL_CHARACTERS = 120
# The start of the id in a note's name, and longer ones for when that name is taken.
_ID_CHARACTERS = (8, 16, 36)


def materialize(
    context: Context,
    id: str,
    project: str | None = None,
    output_dir: str = DEFAULT_FOLDER,
    root: str | None = None,
) -> Json:
    """`output_dir` is relative to `root` and confined to it. With no root, it must be absolute."""
    folder = _folder(output_dir, root)
    with context.store.write() as transaction:
        db = transaction.db
        memory = context.find(db, id)
        if files.is_inside(folder, context.settings["vault"]):
            check_held(db, memory.space, held_spaces(db))
        if project is not None and not Projects(db).same(project, memory.project):
            raise Refusal(f"{memory.key} is not in that project. `ygg show ID` names its project")
        held = changes.of_key(db, memory.key)
        # Recorded first, so that a delete finds the note whenever this process stops.
        leftovers.track(db, memory.key, folder)
        marks.save(db, memory.key, marks.of_texts(held))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        path = _write(folder, memory, marks.texts_in(held))
        with context.store.read() as db:
            if lineage.gone_among(db, [memory.key]):
                atomic.remove(path)
                raise Refusal(f"the memory {memory.key} was deleted")
    except OSError as error:
        raise YggError(f"the note was not written: {explain(error)}") from None
    return {"path": str(path)}


def _folder(output_dir: str, root: str | None) -> Path:
    if "\0" in output_dir + (root or ""):
        raise Refusal("a folder's name cannot hold a NUL character")
    if not os.path.isabs(output_dir if root is None else root):
        raise Refusal("give an absolute folder: this may run in another process")
    folder = Path(os.path.realpath(os.path.join(root or "", output_dir)))
    if root is not None and not folder.is_relative_to(os.path.realpath(root)):
        raise Refusal(f"output_dir must be inside {root}, so nothing was written")
    return folder


def _write(folder: Path, memory: Memory, texts: set[str]) -> Path:
    properties: dict[str, markdown.Value] = {
        "id": memory.key,
        "type": memory.type,
        "project": memory.project,
        "scope": memory.scope,
        "confidence": "" if memory.confidence is None else memory.confidence,
        "created_at": markdown.iso_time(memory.created_at),
        "source": memory.source,
    }
    heading = " ".join(f"# {memory.type}: {memory.project}".split())
    content = markdown.note(properties, f"{heading}\n\n{memory.content}").encode()
    label = f"{memory.project}-{memory.type}"[:_LABEL_CHARACTERS]
    for length in _ID_CHARACTERS:
        name = re.sub(r"[^a-z0-9]+", "-", f"{label}-{memory.key[:length]}".lower()).strip("-")
        path = folder / f"{name}.md"
        try:
            files.create(path, content)
            return path
        except FileExistsError:
            if path.is_symlink() or not path.is_file():
                continue
        seen, _ = files.read(path)
        old = markdown.split(markdown.decode(seen))
        is_ours = old.fields.get("id") == memory.key and old.fields.keys() <= properties.keys()
        is_unedited = is_ours and not old.broken and markdown.text_below_heading(old) in texts
        if seen == content or (is_unedited and userfiles.replace(path, seen, content)):
            return path
    raise YggError(f"{path} was edited, and was left alone. Move it, or choose another folder")
