"""The store as a whole: counts, health, and rebuilding."""

from ygg.domain.jsontype import Json
from ygg.errors import YggError
from ygg.models.catalog import ModelError
from ygg.operations.chats.recording import chats_status
from ygg.operations.follow import follow_status
from ygg.search import semantic
from ygg.store import erasure
from ygg.store.chats import index as chat_index
from ygg.store.context import Context
from ygg.store.log import digests, rejects
from ygg.store.projections import memories
from ygg.store.projections.memories import Filter
from ygg.store.recovery import damage, rebuild
from ygg.store.store import Store
from ygg.system.home import damaged_files


def stats(context: Context) -> Json:
    with context.store.read() as db:
        live = context.scope(db).all()
        return {
            "total": memories.count(db, live),
            "archived": memories.count(db, context.scope(db).all(archived=True)),
            "pinned": memories.count(db, context.scope(db).all(pinned=True)),
            "conflicts": memories.count(db, context.scope(db).all(conflict=True)),
            **{
                f"by_{name}": memories.count_by(db, live, name)
                for name in ("project", "type", "scope")
            },
        }


def summary(context: Context) -> Json:
    """`digest` is equal on machines whose memories are in sync. Troubles are of both files."""
    with context.store.read() as db:
        count, digest = memories.count(db, Filter(archived=None)), str(digests.root(db))
        found: Json = {"memories": count, "digest": digest, **_troubles(context.store)}
        projects = context.projects(db)
        found["conflicts"] = memories.count(db, context.scope(db).all(conflict=True))
        found["waiting_spaces"] = [
            space.name for id, space in projects.spaces.items() if projects.waiting_in(id)
        ]
    found["follow"] = follow_status(context)
    try:
        chats = context.store.chats()
        for name, more in _troubles(chats).items() if chats else ():
            found[name] = (found[name] or more) if isinstance(more, bool) else found[name] + more
        return found | {"chats": chats_status(context)}
    except YggError as error:  # Memories work whatever is wrong with the chats' file.
        return found | {"chats": {"error": str(error)}}


def _troubles(store: Store) -> Json:
    with store.read() as db:
        return {
            "erasure_pending": bool(erasure.owed(db)),
            "erasure_problems": erasure.problems(db),
            "damaged_files": list(map(str, damaged_files(store.path))),
            "set_aside": rejects.newest(db),
            "lost": [{"change": each.id.hex(), "key": each.key} for each in damage.lost(db)],
        }


def health(context: Context) -> Json:
    context.store.check_file()
    with context.store.read() as db:
        scope = context.scope(db)
        every_owner = Filter(archived=None, reach=scope.reach)
        count = memories.count(db, scope.all(archived=None) if scope.grant else every_owner)
    model = semantic.status(context)
    return {
        "status": "ok",
        "memory_count": count,
        "graph_nodes": 0,
        "storage": "sqlite-fts5",
        "dense": f"active ({model['model']})" if model["state"] == "ready" else "inactive",
        "reranker": "inactive",
        "backend": "ygg",
        **(
            {}
            if model["state"] == "off" or context.agent_in
            else {"embeddings_missing": model["missing"]}
        ),
    }


def model_status(context: Context) -> Json:
    """`state` is off, ready, loading, missing or failing. Unless it is ready, keywords answer."""
    return semantic.status(context)


def embed_missing(context: Context) -> Json:
    """Returns when every vector is there, or with the `error` that prevents it."""
    before, problem = semantic.status(context), None
    if before["model"]:
        try:
            semantic.embedding_of(context).catch_up(from_start=True)
        except ModelError as error:
            problem = str(error)
    after = semantic.status(context)
    if not problem and after["missing"] and after["error"]:
        problem = f"{after['error']}. {after['fix']}"
    healed = max(0, after["embedded"] - before["embedded"])
    withheld = {"withheld": after["withheld"]} if "withheld" in after else {}
    return {"healed": healed, "missing": after["missing"], "error": problem, **withheld}


def reindex(context: Context) -> Json:
    damaged = rebuild.rebuild(context.store)
    result = {"total": summary(context)["memories"], **embed_missing(context)}
    if chats := context.store.chats():  # Last, so that damage there holds up no memory.
        damaged += rebuild.rebuild(chats)
        with chats.read() as db:
            result["chats"] = chat_index.count(db)
    return {
        **result,
        "damaged": [{"change": line.id.hex(), "reason": line.reason} for line in damaged],
    }
