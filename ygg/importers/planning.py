"""Comparing a batch with the store, to find the changes that importing it makes.

A record's key is derived from its source, so the changes under that key tell what became of it:

- None: the record is new. It is added, unless another memory, its twin, has the same text. Then the
  key gets only a `same_as` mark that names the twin.
- A text: only what has changed in the source is written.
- A tombstone, also on its twin: it is skipped, or revived under the key's successor.
"""

import os
import shlex
from collections.abc import Collection, Container, Sequence
from pathlib import Path

from ygg.domain.jsontype import Json
from ygg.domain.keys import mark_of, moved, successor
from ygg.domain.memory import (
    BY_FENCE,
    DEFAULTS,
    INVERSE_RELATION,
    KEPT_HERE,
    META,
    RELATION,
    TAG,
    fold,
    project_key,
    relation_field,
    text_hash,
)
from ygg.domain.origin import IMPORT_NODE
from ygg.errors import Refusal
from ygg.importers import folders
from ygg.importers.doubts import Doubts, is_a_guess
from ygg.importers.drafts import ImportJob, MemoryDraft
from ygg.importers.readers import instructions
from ygg.importers.reading import Reading
from ygg.importers.record import LeftOut, SourceRelation, Tombstone
from ygg.importers.report import DELETED_SINCE, LEFT_SINCE, Report
from ygg.store.log import changes, lineage
from ygg.store.placing import spaces
from ygg.store.placing.projects import Projects
from ygg.store.projections import imported
from ygg.store.sqlite.sql import Db
from ygg.store.writes import copies
from ygg.store.writes.saving import find_duplicate
from ygg.system.places import checkouts
from ygg.system.places.projects import BY_CALLER, GLOBAL, Place
from ygg_sync import change as change_format
from ygg_sync.change import Change
from ygg_sync.merge import TEXT_FIELD
from ygg_sync.space_keys import LOCAL, LOCAL_PREFIX, SHARED, is_named, space_of

NODE = IMPORT_NODE
"""Stands for the machine's name, so that two machines that import a file write equal changes."""
SAME_AS = "same_as"
_SET_ONCE = ("created_at", SAME_AS, META + KEPT_HERE)
_FILING = {"project", "scope"}

Step = MemoryDraft | SourceRelation | Tombstone


class ImportPlan:
    def __init__(
        self,
        db: Db,
        projects: Projects,
        job: ImportJob,
        report: Report,
        texts: dict[int, str],
        planned: Container[str] = (),
    ) -> None:
        """`texts` has the keys of memories that are planned but not stored, by `_duplicate_key`.

        `planned` has the keys that the earlier batches of a dry run would have written.
        """
        self._planned = planned
        self._deleted: set[str] = set()
        self.changes: list[Change] = []
        self.origins: dict[str, str] = {}
        self.given_up: list[str] = []
        """Keys that no longer stand for a file on this machine."""
        self._db, self._job, self._report, self._texts = db, job, report, texts
        self._projects = projects
        self._by_rule: dict[str, Projects] = {}
        self.in_named_spaces: dict[str, Projects] = {}
        """Projects that get memories in a named space, and so must be claimed for it."""
        self.checkouts: dict[tuple[str, str], Place] = {}
        """By project and space, a repository that new memories come from."""

    def take(self, steps: Sequence[Step]) -> None:
        drafts = [step for step in steps if isinstance(step, MemoryDraft)]
        wanted = {key for step in steps for key in _keys_of(step) if key}
        self._held = _KnownChanges(self._db, wanted)
        self._hashes = imported.known_hashes(
            self._db, (text_hash(draft.fields[TEXT_FIELD]) for draft in drafts)
        )
        self._known_origins = imported.origins(
            self._db, (self._held.current(draft.key)[0] for draft in drafts if draft.other_key)
        )
        self._sightings = imported.sightings(self._db, self._held.keys_in_use())
        self._deleted_bodies = imported.deleted_bodies(self._db) if self._report.readings else set()
        self._left = lineage.left_keys(self._db)
        _name_projects(self._db, drafts)
        self.apply_rules(drafts)
        doubts = Doubts(self._db, self._projects, has_left_a_space=bool(self._left))
        for step in steps:
            if isinstance(step, MemoryDraft):
                project = step.fields["project"]
                step.doubt = doubts.that_matters(step.doubt, project, step.folder, step.origin)
                self._add_or_update(step)
            elif isinstance(step, SourceRelation):
                self._link(step)
            else:
                self._delete(step.key)

    def apply_rules(self, drafts: Sequence[MemoryDraft]) -> None:
        """Apply the spaces' rules to a record's folder, or else to the folder of its file.

        The file's folder counts only for its own project, since an export may lie anywhere.
        """
        named = drafts if self._projects.spaces or self._projects.directory.outside else ()
        seen = dict.fromkeys(
            (each.fields["project"], each.folder, each.origin, each.checkout) for each in named
        )
        for project, folder, origin, checkout in seen:
            place = (
                checkout._replace(project=project, named_by=BY_CALLER)
                if checkout
                else folders.place_of(folder, project) or folders.place_of(folders.around(origin))
            )
            there = Projects(self._db, place)
            if place and (there.named_spaces(project) or there.is_in_doubt(project)):
                self._by_rule.setdefault(project_key(there.resolve(project)), there)

    def _projects_for(self, project: str) -> Projects:
        return self._by_rule.get(project_key(project), self._projects)

    def _add_or_update(self, draft: MemoryDraft) -> None:
        draft.fields["project"] = self._projects.resolve(draft.fields["project"])
        key, is_deleted = self._choose_key(draft)
        if is_deleted and not self._job.revive:
            self._skip_deleted(draft)
        elif any(TEXT_FIELD in change.set for change in self._held[key]):
            self._update(key, draft)
        elif not (self._job.revive or self._held[key]) and self._was_left(key, draft):
            self._report.skip(reason=LEFT_SINCE, unreadable=False, **draft.where)
        elif not self._job.revive and self._was_deleted_under_another_name(draft):
            self._skip_deleted(draft)
        else:
            self._create(key, draft)

    def _reading_of(self, draft: MemoryDraft) -> Reading | None:
        return self._report.readings.get(draft.where.get("file", ""))

    def _texts_seen(self, key: str, reading: Reading) -> set[int]:
        """The hashes of the texts that this file has held for the memory."""
        return {e.text_hash for e in self._sightings.get(key, ()) if e.file == reading.file}

    def _was_deleted_under_another_name(self, draft: MemoryDraft) -> bool:
        reading = self._deleted_bodies and self._reading_of(draft)
        return bool(reading and reading.body_hash(draft) in self._deleted_bodies)

    def _hold(self, key: str, draft: MemoryDraft) -> None:
        """Notes that this memory stands for the record, if that is part of a note."""
        if reading := self._reading_of(draft):
            reading.hold(key, draft)

    def _was_left(self, key: str, draft: MemoryDraft) -> bool:
        """Whether it belongs to a space that was left, and would now go to `shared`."""
        project = draft.fields["project"]
        was_held = any(mark_of(_key_in(key, id)) in had for id, had in self._left.items())
        is_old = was_held or 0 <= draft.stamp < self._projects.directory.left_at(project) * 1000
        return is_old and not self._projects_for(project).named_spaces(project)

    def _choose_key(self, draft: MemoryDraft) -> tuple[str, bool]:
        first = key, _ = self._held.current(draft.key)
        if not draft.other_key:
            return first
        second = other_key, is_other_deleted = self._held.current(draft.other_key)
        if is_other_deleted or self._held[other_key]:
            return second
        origin = self._known_origins.get(key)
        is_ours = origin == draft.origin or bool(origin and not os.path.exists(origin))
        if draft.is_in_every_clone and not is_ours and self._held[key] and _is_a_top(origin):
            draft.other_key = ""
            return first
        if is_ours and not draft.is_in_every_clone and self._gives_up(key, draft):
            return second
        return first if is_ours or not self._held[key] or self._has_had_text(key, draft) else second

    def _gives_up(self, key: str, draft: MemoryDraft) -> bool:
        """Leaves the key to another machine's file of the same name, which had it first."""
        held, reading = self._held[key], self._reading_of(draft)
        roots = [each for each in held if TEXT_FIELD in each.set and not each.replaces]
        if not (reading and roots[1:] and (folded := fold(held))):
            return False
        if not (own := copies.namesakes(held, self._texts_seen(key, reading))):
            return False
        self.given_up.append(key)
        theirs = [each for each in folded.heads if each not in own]
        if theirs and theirs != folded.heads:
            ended = [each.id for each in folded.heads if each in own or each is theirs[-1]]
            restated = {TEXT_FIELD: theirs[-1].set[TEXT_FIELD]}
            self._write(key, change_format.next_stamp(0, held), restated, ended)
        return True

    def _has_had_text(self, key: str, draft: MemoryDraft) -> bool:
        held = self._held[key]
        if twins := self._twins(held):
            found = changes.of_keys(self._db, twins)
            held = held + [change for history in found.values() for change in history]
        text = draft.fields[TEXT_FIELD]
        return any(change.deleted or change.set.get(TEXT_FIELD) == text for change in held)

    def _create(self, key: str, draft: MemoryDraft) -> None:
        if marks := self._held[key]:
            if lineage.ended_among(self._db, self._twins(marks)):
                if not self._job.revive:
                    return self._skip_deleted(draft)
            elif self._has_had_text(key, draft):
                self._report.duplicates += 1
                self._hold(self._twins(marks)[0], draft)
                return None
        projects = self._projects_for(draft.fields["project"])
        try:
            space = LOCAL if draft.doubt else projects.space_of(draft.fields["project"])
        except Refusal as error:
            return self._report.skip(reason=str(error), **draft.where)
        derived, key = key, _key_in(key, space)
        if marks and is_named(space_of(derived)) and space_of(derived) != space:
            # A move does not take `same_as` along. The tombstone leads imports to the new key.
            self.changes.append(change_format.tombstone(derived))
            key = moved(derived, space)
        self._note_origin(key, draft)
        duplicate_key = _duplicate_key(draft.fields, space)
        twin = (
            None if draft.keeps_id else self._texts.get(duplicate_key) or self._stored_twin(draft)
        )
        self._hold(twin or key, draft)
        if twin:
            self._report.duplicates += 1
            # Without this mark, deleting the twin would let the next import bring its text back.
            if twin != key and not marks:
                mark = key if space == LOCAL else _key_in(derived, space_of(twin))
                self._write(mark, draft.stamp, {SAME_AS: twin})
        else:
            self._report.added += 1
            self._report.added_in[space] += 1
            if draft.doubt:
                self._report.kept_local.append(draft.where | {"reason": draft.doubt})
            if is_named(space):
                self.in_named_spaces[draft.fields["project"]] = projects
            elif space == LOCAL and not projects.is_local(draft.fields["project"]):
                draft.fields[META + KEPT_HERE] = BY_FENCE
            if draft.checkout:
                self.checkouts.setdefault((draft.fields["project"], space), draft.checkout)
            self._write(key, draft.stamp, draft.fields)
            if not draft.fields.get("archived"):
                self._texts[duplicate_key] = key
        return None

    def _stored_twin(self, draft: MemoryDraft) -> str | None:
        if text_hash(draft.fields[TEXT_FIELD]) not in self._hashes:
            return None
        twin = find_duplicate(self._db, draft.fields, self._projects_for(draft.fields["project"]))
        return twin.key if twin and twin.key not in self.given_up else None

    def _update(self, key: str, draft: MemoryDraft) -> None:
        """Write what changed in the source, and no more, so that edits made here stand."""
        earlier = [change for change in self._held[key] if change.node == NODE]
        earlier += self._settle_with_history(key, draft, earlier)
        before = fold(earlier)
        self._note_origin(key, draft)
        self._hold(key, draft)
        if before is None or before.text is None or not self._job.updates:
            self._report.duplicates += 1
            return
        differences = _differences(before.fields, draft.fields, self._projects)
        is_older = draft.stamp < before.last_stamp
        reading = self._reading_of(draft)
        # A source can archive without a new time. For a note, `following` decides.
        if (reading or draft.stamp <= before.last_stamp) and differences.get("archived") is False:
            del differences["archived"]
        if reading and TEXT_FIELD in differences:
            if self._has_had_text(key, draft):
                is_older |= not self._had_present_text(key, draft, reading, before.fields)
            elif not is_older:
                reading.reworded.add(key)
        # A restored file has an older time, so a file is stale only if its text was seen before.
        if is_older and (not draft.other_key or self._has_had_text(key, draft)):
            differences = {}
        if draft.doubt and (
            "project" in differences or not is_a_guess(draft.doubt, draft.fields["project"])
        ):
            if TEXT_FIELD in differences and space_of(key) != LOCAL:
                reason = f"it has changed, but {draft.doubt}. Use `ygg edit` on its memory"
                return self._report.skip(reason=reason, **draft.where)
            # What was known at the last import outranks a guess.
            differences = {name: differences[name] for name in differences.keys() - _FILING}
        is_elsewhere = "project" in differences and self._is_elsewhere(key, differences["project"])
        project = before.fields.get("project", GLOBAL)
        if draft.checkout and self._projects.same(draft.checkout.project, project):
            # The source still names the same project. Only ygg's name for that repository changed.
            differences.pop("project", None)
        if not differences:
            self._report.duplicates += 1
            return
        if (
            TEXT_FIELD in differences
            and space_of(key) != LOCAL
            and self._projects.is_local(project)
        ):
            cure = f"ygg space move {shlex.quote(project)} local"
            reason = f"it has changed, but its memory syncs and its project is local. Run `{cure}`"
            return self._report.skip(reason=reason, **draft.where)
        is_shared_text = TEXT_FIELD in differences and space_of(key) == SHARED
        if is_elsewhere or (
            is_shared_text and self._projects_for(project).has_left_shared(project)
        ):
            cure = f"ygg edit {key} --project {shlex.quote(differences.get('project', project))}"
            reason = f"its project is now one of another space. In that one's folder, run `{cure}`"
            self._report.skip(reason=reason, **draft.where)
            return
        self._report.updated += 1
        replaces = [head.id for head in before.heads] if TEXT_FIELD in differences else []
        self._write(key, change_format.next_stamp(draft.stamp, earlier), differences, replaces)

    def _settle_with_history(
        self, key: str, draft: MemoryDraft, held: list[Change]
    ) -> list[Change]:
        """Ends a conflict between this file's text and one that the same file had before."""
        reading = self._reading_of(draft)
        if not (reading and held[1:] and (folded := fold(held)) and folded.conflict):
            return []
        text, title = draft.fields[TEXT_FIELD], draft.fields.get(META + "title", "")
        texts = {head.set[TEXT_FIELD] for head in folded.heads}
        seen = self._texts_seen(key, reading)
        earlier = reading.earlier_contents() if draft.is_in_every_clone else []
        if text not in texts or not all(
            text_hash(each) in seen or any(each.removeprefix(title).strip() in e for e in earlier)
            for each in texts - {text}
        ):
            return []
        stamp, replaced = change_format.next_stamp(0, held), [head.id for head in folded.heads]
        self._write(key, stamp, {TEXT_FIELD: text}, replaced)
        return self.changes[-1:]

    def _had_present_text(self, key: str, draft: MemoryDraft, read: Reading, now: Json) -> bool:
        """Only such a copy can go back to an earlier text. Any other is behind, however new."""
        if key not in self._sightings:
            return self._known_origins.get(key) == draft.origin
        last = imported.of_copy(self._sightings[key], read.file, read.branch)
        return bool(last and last.text_hash == text_hash(now[TEXT_FIELD]))

    def _is_elsewhere(self, key: str, project: str) -> bool:
        own = list(filter(is_named, [space_of(key)]))
        return self._projects_for(project).named_spaces(project) != own

    def _note_origin(self, key: str, draft: MemoryDraft) -> None:
        origin = self._known_origins.get(key)
        if draft.other_key and not (origin and os.path.exists(origin)):
            self.origins[key] = draft.origin

    def _skip_deleted(self, draft: MemoryDraft) -> None:
        self._report.skip(reason=DELETED_SINCE, unreadable=False, **draft.where)

    def _link(self, link: SourceRelation) -> None:
        try:
            self._relate(link)
        except LeftOut as reason:
            self._report.skip(reason=f"it is a relation {reason}", unreadable=False, **link.where)

    def _relate(self, link: SourceRelation) -> None:
        start, end = self._end_of(link.start, "start"), self._end_of(link.end, "end")
        if not (start and end):
            return
        if start == end:
            raise LeftOut("of a memory to itself")
        ends = {space_of(start), space_of(end)}
        if len(ends) > 1 and any(map(is_named, ends)):
            raise LeftOut("between two spaces")
        owner, name = relation_field(start, link.type, end)
        folded = fold(self._held[owner])
        if folded and name not in folded.fields:
            # Stamped with the memory's time, since some sources keep none for a relation.
            stamp = int(folded.fields.get("created_at", 0) * 1000) or folded.first_stamp
            self._write(owner, stamp, {name: True})

    def _end_of(self, given: str, called: str) -> str | None:
        """The memory at one end: the record's own, or the one that already had its text.

        None if an earlier batch of a dry run would have written it.
        """
        key, is_deleted = self._held.current(given)
        held = self._held[key]
        if (twins := self._twins(held)) and not any(TEXT_FIELD in change.set for change in held):
            key = twins[0]
            for change in () if self._held[key] else changes.of_key(self._db, key):
                self._held.add(change)
        if held and not (key in self._deleted or self._held.is_deleted(key)):
            return key
        if not held and any(each in self._planned for each in self._held.forms(key)):
            return None
        raise LeftOut(f"whose {called} {'was deleted' if held or is_deleted else 'is missing'}")

    def _delete(self, key: str) -> None:
        key = self._held.form(key)
        if self._held[key] != [change_format.tombstone(key)]:
            self._report.deleted += bool(self._held[key])
            self.changes.append(change_format.tombstone(key))
            self._deleted.add(key)

    def _write(self, key: str, stamp: int, fields: Json, replaces: Sequence[bytes] = ()) -> None:
        change = change_format.write(key, stamp, NODE, fields, replaces)
        self._held.add(change)
        self.changes.append(change)

    def _twins(self, held: list[Change]) -> list[str]:
        """The memories that had this record's text, under the keys that they have now."""
        named = [str(change.set[SAME_AS]) for change in held if change.set.get(SAME_AS)]
        new_keys = lineage.moved_to(self._db, named)
        return [new_keys.get(key, key) for key in named]


def _name_projects(db: Db, drafts: Sequence[MemoryDraft]) -> None:
    """As a save in each checkout would, in turn: two namesakes in one batch are told apart."""
    projects = Projects(db)
    names: dict[Place, str] = {}
    for draft in drafts:
        if place := draft.checkout:
            if place not in names:
                names[place] = projects.identify(place)[0]
                projects.suppose(names[place], place)
            draft.fields["project"] = names[place]


def _is_a_top(origin: str | None) -> bool:
    """Whether the key is not known to belong to a file deeper in the repository."""
    checkout = checkouts.find(Path(origin)) if origin else None
    return not origin or bool(checkout and instructions.is_at_top(Path(origin), checkout.top))


def _keys_of(step: Step) -> tuple[str, ...]:
    if isinstance(step, MemoryDraft):
        return step.key, step.other_key
    return (step.start, step.end) if isinstance(step, SourceRelation) else (step.key,)


def _duplicate_key(fields: Json, space: str) -> int:
    owner = fields.get("user_id"), fields.get("namespace"), space
    return hash((*owner, project_key(fields["project"]), fields["type"], fields[TEXT_FIELD]))


def _differences(before: Json, now: Json, projects: Projects) -> Json:
    found = {}
    for name in before.keys() | now.keys():
        absent = False if name.startswith(TAG) else DEFAULTS.get(name)
        is_edge = name.startswith((RELATION, INVERSE_RELATION))
        if before.get(name, absent) != now.get(name, absent) and not is_edge:
            found[name] = now.get(name, absent)
    if "project" in found and projects.same(before.get("project", ""), now["project"]):
        del found["project"]
    # Reading the same text with another verb or format changes only its labels: not an update.
    if "source" in found and TEXT_FIELD not in found:
        return {}
    return {name: value for name, value in found.items() if name not in _SET_ONCE}


def _key_in(key: str, space: str) -> str:
    """The key in that space. It equals the one that a move there would give."""
    if space == LOCAL:
        return LOCAL_PREFIX + key[len(LOCAL_PREFIX) :]
    return moved(key, space) if is_named(space) and space_of(key) != space else key


class _KnownChanges:
    """The changes of some derived keys, of their forms in other spaces and of their successors."""

    def __init__(self, db: Db, wanted: Collection[str]) -> None:
        self._changes: dict[str, list[Change]] = {}
        self._moved: dict[str, str] = {}
        self._spaces = [LOCAL, *spaces.ids(db)]
        in_use = self._spaces if imported.has_local_changes(db) else self._spaces[1:]
        while wanted:
            forms = (_key_in(key, space) for space in in_use for key in wanted)
            found = changes.of_keys(db, [*wanted, *forms])
            self._changes |= found
            if gone := lineage.moved_to(db, list(filter(self.is_deleted, found))):
                self._moved |= gone
                self._changes |= changes.of_keys(db, gone.values())
            known = wanted if self._changes else ()
            wanted = [successor(key) for key in known if self.is_deleted(self.form(key))]

    def __getitem__(self, key: str) -> list[Change]:
        return self._changes.get(key, [])

    def keys_in_use(self) -> list[str]:
        return list(self._changes)

    def add(self, change: Change) -> None:
        self._changes[change.key] = [*self[change.key], change]

    def is_deleted(self, key: str) -> bool:
        return any(change.deleted for change in self[key])

    def current(self, key: str) -> tuple[str, bool]:
        """The key after any revivals, and whether its memory is deleted and not yet revived."""
        was_deleted = False
        while self.is_deleted(form := self.form(key)):
            key, was_deleted = successor(key), True
        return form, was_deleted and not self[form]

    def forms(self, key: str) -> list[str]:
        return [*(_key_in(key, space) for space in self._spaces), key]

    def form(self, key: str) -> str:
        """Its key in the space where the memory was created, or in the one that it moved to."""
        for each in self.forms(key):
            if each in self._changes:
                return self._moved.get(each, each)
        return key
