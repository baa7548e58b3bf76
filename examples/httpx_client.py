"""Fetch 100 users from an API whose true limit, 30 a second, is lower than the 60 that we were told.

Needs httpx. Run: python examples/httpx_client.py
"""

import asyncio

import httpx
import loopback

import paced


async def fetch_users(url: str) -> list[dict[str, str]]:
    async with httpx.AsyncClient(base_url=url, trust_env=False) as client:

        async def fetch(user_id: int) -> dict[str, str]:
            response = await client.get(f"/users/{user_id}")
            return dict(response.raise_for_status().json())

        rate = paced.Rate("60/s", adaptive=True)
        stream = paced.PacedWorkStream(range(100), fetch, rate=rate, retry=paced.http.retry())
        return [user async for user in stream]


with loopback.Server(lambda path, _: ({"path": path}, 1), limit=30) as api:
    users = asyncio.run(fetch_users(api.url))
    print(f"fetched {len(users)} users, the last {users[-1]['path']}; {api.refused} throttled and retried")
