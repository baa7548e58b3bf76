"""A pipeline stage that writes batches to SQLite or PostgreSQL. See docs/sql.md."""

from paced._extras import needs_extra

with needs_extra("sql"):
    from paced.sql._sink import SqlSink
    from paced.sql._table import SchemaError

__all__ = ["SchemaError", "SqlSink"]
