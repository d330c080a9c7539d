import pytest

from ygg.domain.keys import new_key


@pytest.fixture
def put():
    """Saves a memory as another machine would have: with no check for duplicates."""

    def put(store, content, *, at=None, local=False, tags=(), **fields):
        key = new_key("local" if local else "shared")
        fields = {"content": content, "project": "shop", **fields}
        fields |= {f"tag:{tag}": True for tag in tags} | ({} if at is None else {"created_at": at})
        with store.store.write() as transaction:
            transaction.add([store.context.change(key, fields)])
        return key

    return put
