"""`paced.http.retry()` in a stream."""

import asyncio
import urllib.request
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

import paced
from paced import http
from tests import needs
from tests.http_retry.clients import with_urllib

THROTTLE = (429, {"retry-after-ms": 50})
EXHAUSTED = (429, {}, b'{"error": {"code": "insufficient_quota"}}')


def outcome_of(work, url, **options):
    [outcome] = paced.PacedWorkStream([url], work, retry=http.retry(3, backoff=0.01), **options).outcomes()
    return outcome


def test_each_client_gets_through_a_throttle_and_a_fault(call, server):
    server.script = [THROTTLE, (502,)]
    assert outcome_of(call, server.url).ok
    assert len(server.times) == 3
    assert server.times[1] - server.times[0] >= 0.05


def test_retry_after_stops_all_starts_and_no_burst_follows(server):
    server.script = [(429, {"Retry-After": 2})]
    rate = paced.Rate("4/s", burst=1)
    paced.PacedWorkStream([server.url] * 4, with_urllib, rate=rate, retry=http.retry()).run()
    first, *rest = server.times
    assert [start - first >= 2 + at * 0.24 for at, start in enumerate(rest)] == [True] * 4


@pytest.fixture(params=["requests", "httpx"])
def send(request):
    return needs.module(request.param).request


def test_a_returned_throttle_or_fault_is_retried(send, server):
    server.script = [THROTTLE, (500,)]
    assert outcome_of(lambda url: send("GET", url), server.url).value.status_code == 200


@pytest.mark.parametrize(("method", "answer"), [("GET", (404,)), ("GET", EXHAUSTED), ("POST", (500,))])
def test_a_returned_response_that_is_not_retried_is_the_result(send, server, method, answer):
    server.script = [answer]
    assert outcome_of(lambda url: send(method, url), server.url).value.status_code == answer[0]


def test_a_response_that_is_throttled_to_the_end_fails_the_item(send, server):
    server.script = [(*THROTTLE, b"slow down")] * 3
    error = outcome_of(lambda url: send("GET", url), server.url).error
    assert isinstance(error, http.ResponseError)
    assert (error.status, error.response.text) == (429, "slow down")


def test_urllibs_body_is_still_there_for_the_caller(server):
    server.script = [EXHAUSTED]
    assert outcome_of(urllib.request.urlopen, server.url).error.read() == EXHAUSTED[2]


@pytest.mark.parametrize("client", ["aiohttp", "httpx"])
def test_unread_responses_that_are_retried_give_back_their_connections(server, client):
    library = needs.module(client)
    server.script = [(*THROTTLE, b"x" * 3_000_000)] * 2

    def connect():
        if client == "aiohttp":
            session = library.ClientSession(connector=library.TCPConnector(limit=1))
            return session, session.get
        session = library.AsyncClient(limits=library.Limits(max_connections=1))
        return session, lambda url: session.send(session.build_request("GET", url), stream=True)

    async def main():
        session, get = connect()
        async with session, asyncio.timeout(4):
            await paced.PacedWorkStream([server.url], get, retry=http.retry(3)).arun()

    asyncio.run(main())
    assert len(server.times) == 3


def test_aiohttp_shows_an_exhausted_account_if_the_response_is_read_and_returned(server):
    aiohttp = needs.module("aiohttp")
    server.script = [EXHAUSTED]

    async def get(url):
        async with aiohttp.request("GET", url) as response:
            await response.read()
            return response

    assert outcome_of(get, server.url).value.status == 429


@pytest.mark.parametrize("client", ["aiohttp", "httpx"])
@pytest.mark.parametrize("method", ["GET", "POST"])
def test_the_streams_timeout_repeats_only_a_harmless_request(server, client, method):
    library = needs.module(client)
    server.script = ["hang"]

    async def send(url):
        async with library.ClientSession() if client == "aiohttp" else library.AsyncClient() as session:
            await session.request(method, url)

    assert outcome_of(send, server.url, timeout=1).ok == (method == "GET")


def test_results_that_are_not_responses_pass_untouched():
    results = [None, 429, {"status": 429, "headers": {}}, SimpleNamespace(status=429), Mock()]
    assert list(paced.PacedWorkStream(results, lambda result: result, retry=http.retry())) == results
