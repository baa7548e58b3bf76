"""One request through each real client."""

import asyncio
import urllib.request

import pytest

from tests import needs


def with_requests(url, method="GET", headers=None, timeout=10):
    needs.module("requests").request(method, url, headers=headers, timeout=timeout).raise_for_status()


def with_httpx(url, method="GET", headers=None, timeout=10):
    options = {"headers": headers, "timeout": timeout, "follow_redirects": True}
    needs.module("httpx").request(method, url, **options).raise_for_status()


def with_aiohttp(url, method="GET", headers=None, timeout=10):
    aiohttp = needs.module("aiohttp")

    async def call():
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=timeout)) as session,
            session.request(method, url, headers=headers) as response,
        ):
            response.raise_for_status()
            await response.read()

    asyncio.run(call())


def with_urllib(url, method="GET", headers=None, timeout=10):
    request = urllib.request.Request(url, method=method, headers=headers or {})
    with urllib.request.urlopen(request, timeout=timeout) as response:
        response.read()


def with_openai(url, timeout=10):
    with needs.module("openai").OpenAI(
        base_url=url, api_key="none", max_retries=0, timeout=timeout
    ) as client:
        client.chat.completions.create(model="any", messages=[])


def with_anthropic(url, timeout=10):
    sdk = needs.module("anthropic")
    with sdk.Anthropic(base_url=url, api_key="none", max_retries=0, timeout=timeout) as client:
        client.messages.create(model="any", max_tokens=1, messages=[])


GENERAL = {"requests": with_requests, "httpx": with_httpx, "aiohttp": with_aiohttp, "urllib": with_urllib}
CLIENTS = {**GENERAL, "openai": with_openai, "anthropic": with_anthropic}

general_clients = pytest.mark.parametrize("call", GENERAL.values(), ids=GENERAL)


def error_of(call, *arguments, **options):
    try:
        call(*arguments, **options)
    except Exception as error:
        return error
    raise AssertionError("the call succeeded")
