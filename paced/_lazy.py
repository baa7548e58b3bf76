"""asyncio, imported on first use: it takes longer to import than all the rest, and threads don't need it."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import asyncio as asyncio
else:

    class _Asyncio:
        def __getattr__(self, name: str) -> object:
            value = getattr(import_module("asyncio"), name)
            setattr(self, name, value)
            return value

    asyncio = _Asyncio()
