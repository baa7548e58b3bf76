import pytest

from tests import needs


class Database:
    def __init__(self, url):
        self.url = url
        self.on_sqlite = url.startswith("sqlite")
        self.engine = needs.module("sqlalchemy").create_engine(
            url.replace("postgresql:", "postgresql+psycopg:")
        )
        self.sinks = []

    def __call__(self, sql):
        with self.engine.begin() as connection:
            result = connection.exec_driver_sql(sql, execution_options={"no_parameters": True})
            return [tuple(row) for row in result] if result.returns_rows else None

    def sink(self, *arguments, **options):
        from paced.sql import SqlSink

        self.sinks.append(SqlSink(self.url, *arguments, **options))
        return self.sinks[-1]


@pytest.fixture(params=["sqlite", "postgresql"])
def db(request, tmp_path):
    """Call it to run SQL. It has a table `orders`."""
    on_sqlite = request.param == "sqlite"
    database = Database(
        f"sqlite:///{tmp_path}/shop.db" if on_sqlite else request.getfixturevalue("postgres_url")
    )
    database("CREATE TABLE orders (id INTEGER PRIMARY KEY, item TEXT, count INTEGER DEFAULT 1)")
    yield database
    for sink in database.sinks:
        sink.close()
    database.engine.dispose()
