import pytest

from tests.kafka.broker import Broker
from tests.servers.kafka import cluster


@pytest.fixture(scope="package")
def kafka_cluster():
    with cluster() as started:
        yield started


@pytest.fixture
def kafka(kafka_cluster):
    yield Broker(kafka_cluster)
    kafka_cluster.up()
