from contextlib import ExitStack

import pytest

from tests.graph.cluster import Cluster


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path}/jobs.db"


@pytest.fixture(params=["sqlite", "postgres"])
def url(request):
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
def engine_for(sqlite_url):
    """Opens Engines on one SQLite file, or on `url`, and closes them after the test."""
    from paced.graph import Engine

    with ExitStack() as stack:
        yield lambda *graphs, url=sqlite_url, **options: stack.enter_context(Engine(url, graphs, **options))


@pytest.fixture
def cluster(url, tmp_path):
    with Cluster(url, tmp_path) as cluster:
        yield cluster


@pytest.fixture
def sqlite_cluster(sqlite_url, tmp_path):
    with Cluster(sqlite_url, tmp_path) as cluster:
        yield cluster
