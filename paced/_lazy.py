"""asyncio, imported on first use: it takes longer to import than all the rest, and threads don't need it."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import asyncio as asyncio
else:

    class _Asyncio:
        def __getattr__(self, name: str) -> object:
            module = import_module("asyncio")
            vars(self).update((each, getattr(module, each)) for each in module.__all__)
            return getattr(module, name)

    asyncio = _Asyncio()
