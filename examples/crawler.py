"""Crawl three sites, breadth first, at 8 pages a second for each host and 50 in all.

Needs only the standard library. Run: python examples/crawler.py
"""

import json
import time
import urllib.request
from contextlib import ExitStack
from urllib.parse import urljoin, urlsplit

import loopback

import paced

opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def links_of(url: str) -> list[str]:
    with opener.open(url, timeout=10) as page:
        return [urljoin(url, link) for link in json.load(page)]


def crawl(frontier: list[str]) -> set[str]:
    # A page that waits for its host holds no slot, and delays no other host.
    rate = [paced.Rate("8/s").per_key(lambda url: urlsplit(url).netloc), paced.Rate("50/s")]
    seen = set(frontier)
    while frontier:
        pages = paced.PacedWorkStream(frontier, links_of, rate=rate, retry=paced.http.retry(), ordered=False)
        frontier = sorted({link for links in pages for link in links} - seen)
        seen.update(frontier)
    return seen


def site(path: str, _: object) -> tuple[list[str], int]:
    """Fifteen pages in a tree, each of which also links to the top."""
    page = int(path[1:])
    return [f"/{link}" for link in (1, 2 * page, 2 * page + 1) if link < 16], 1


with ExitStack() as stack:
    sites = [stack.enter_context(loopback.Server(site, limit=10)) for _ in range(3)]
    began = time.monotonic()
    found = crawl([f"{each.url}/1" for each in sites])
    refused = sum(each.refused for each in sites)
    print(f"crawled {len(found)} pages of 3 hosts in {time.monotonic() - began:.1f} s; {refused} refused")
