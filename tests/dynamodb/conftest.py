from contextlib import ExitStack

import pytest

from tests.servers.dynamodb import ENVIRONMENT, Dynalite, Front, Moto


@pytest.fixture(scope="package", autouse=True)
def no_aws():
    with pytest.MonkeyPatch.context() as patch:
        for name, value in ENVIRONMENT.items():
            patch.setenv(name, value)
        yield


@pytest.fixture(scope="package")
def moto(no_aws):
    with Moto() as server:
        yield server


@pytest.fixture(scope="package")
def dynalite(no_aws):
    with Dynalite() as server:
        yield server


@pytest.fixture(params=["moto", "dynalite"])
def backend(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def table(moto):
    return moto.new_table()


@pytest.fixture
def front_for():
    """`front, table = front_for(table, **settings)` puts a front before a backend's table."""
    with ExitStack() as fronts:

        def start(table, **settings):
            backend_port = int(table.meta.client.meta.endpoint_url.rpartition(":")[2])
            front = fronts.enter_context(Front(backend_port, **settings))
            return front, front.table(table)

        yield start
