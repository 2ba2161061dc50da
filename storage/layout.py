"""The store's tables and views, and how a store of an older format is seen through the current ones.

``schema/`` makes the tables and ``views/`` what users query. ``migrations/N_*.sql`` leads from format N - 1 to N: it
makes a view for each table that changed, from the tables in ``{previous}``. A new table starts empty and a new column
as NULL, with no word there. So one script serves both to read an old store as it is and to fill its new copy.
"""

from functools import cache
from pathlib import Path

import duckdb
import xxhash

Connection = duckdb.DuckDBPyConnection

_HERE = Path(__file__).parent
_MIGRATIONS = {int(script.name.partition("_")[0]): script for script in (_HERE / "migrations").glob("*.sql")}
FORMAT = max(_MIGRATIONS)
# A table whose name starts so belongs to a kind of run from another package, and is made by its first rows.
PLUGIN = "plugin_"


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@cache
def _text(folder: str) -> str:
    return "\n".join(script.read_text(encoding="utf-8") for script in sorted((_HERE / folder).glob("*.sql")))


def views_digest() -> str:
    return xxhash.xxh3_64_hexdigest(_text("views").encode())


def create_tables(connection: Connection) -> None:
    connection.execute(_text("schema"))


def create_views(connection: Connection) -> None:
    """Make them, or replace those of another version."""
    connection.execute(_text("views"))
    connection.execute("UPDATE orderwood_store SET views_digest = ?", [views_digest()])


def table_names(connection: Connection, database: str) -> list[str]:
    found = connection.execute(
        "SELECT table_name FROM duckdb_tables() WHERE database_name = ? AND schema_name = 'main'",
        [database],
    )
    return [name for (name,) in found.fetchall()]


@cache
def own_tables() -> dict[str, bool]:
    """Our tables, as opposed to those that a user added, and whether each holds rows of runs."""
    statements = (statement.query for statement in duckdb.extract_statements(_text("schema")))
    return {text.partition("TABLE ")[2].split()[0]: "run_id INTEGER" in text for text in statements}


def overlay(connection: Connection, database: str, found: int) -> str:
    """Use a database in memory that shows the attached one, of format `found`, in today's tables and views.

    It holds only views, so it serves every store of that format which is later attached under the same name.
    """
    name = f"{database}_from_{found}"
    finished = "FROM duckdb_schemas() WHERE database_name = ? AND schema_name = 'finished'"
    if not connection.execute(finished, [name]).fetchall():
        connection.execute(f"USE {database}; DETACH DATABASE IF EXISTS {name}; ATTACH ':memory:' AS {name}")
        _fill_overlay(connection, name, database, found)
        connection.execute(f"CREATE SCHEMA {name}.finished")
    connection.execute(f"SET search_path = '{name}.main,{database}.main'")
    return name


def _fill_overlay(connection: Connection, name: str, database: str, found: int) -> None:
    tables = [table for table in table_names(connection, database) if table in own_tables()]
    connection.execute(f"CREATE SCHEMA {name}.blank; USE {name}.blank")
    create_tables(connection)
    previous = f"{database}.main"
    for number in range(found + 1, FORMAT + 1):
        schema = f"{name}.format_{number}"
        connection.execute(f"CREATE SCHEMA {schema}; USE {schema}")
        connection.execute(_MIGRATIONS[number].read_text(encoding="utf-8").replace("{previous}", previous))
        for table in tables:
            connection.execute(f"CREATE VIEW IF NOT EXISTS {table} AS FROM {previous}.{table}")
        made = "SELECT view_name FROM duckdb_views() WHERE database_name || '.' || schema_name = ?"
        previous, tables = schema, [view for (view,) in connection.execute(made, [schema]).fetchall()]
    connection.execute(f"USE {name}.main")
    for table in own_tables():
        stored = f" UNION ALL BY NAME FROM {previous}.{table}" if table in tables else ""
        connection.execute(f"CREATE VIEW {table} AS FROM {name}.blank.{table}{stored}")
    connection.execute(_text("views"))
