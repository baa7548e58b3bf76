"""Where a rate's budgets are kept: in this process, or somewhere that many processes share."""

from paced._stores.store import Store


def open_store(url: str) -> Store:
    """The store at `url`. It connects on first use."""
    raise ValueError(f"store={url!r}: unknown kind of store")
