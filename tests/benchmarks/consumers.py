"""No-op work, and the ways of consuming it, shared by the core's benchmarks."""

import asyncio


def same(item):
    return item


async def same_async(item):
    await asyncio.sleep(0)
    return item


def consume(iterable):
    for _ in iterable:
        pass


def consume_async(iterable):
    async def main():
        async for _ in iterable:
            pass

    asyncio.run(main())


DRIVERS = {"threads": (same, consume), "asyncio": (same_async, consume_async)}
