import uuid

import pytest

from paced import Rate

SHARED = ["sqlite", "redis", "postgres"]


@pytest.fixture(scope="session")
def one_database(postgres):
    return postgres.new_database()


def url_of(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/limits.db"
    fixtures = {"redis": "redis_url", "postgres": "one_database"}
    return request.getfixturevalue(fixtures[request.param]) if request.param in fixtures else None


@pytest.fixture(params=SHARED)
def url(request, tmp_path):
    """The address of each shared store."""
    return url_of(request, tmp_path)


@pytest.fixture
def name():
    return uuid.uuid4().hex


@pytest.fixture(params=["memory", *SHARED])
def make(request, tmp_path):
    """Makes new rates in each store, which is already connected."""
    store = url_of(request, tmp_path)

    def make(*figures, **options):
        return Rate(*figures, name=uuid.uuid4().hex, store=store, **options)

    make(1).acquire()
    return make
