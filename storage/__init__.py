"""The DuckDB store: schema, migrations, memo, runs and read-only queries."""
