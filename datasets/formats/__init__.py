"""Parse a file, or an object in memory, into a table whose columns have no roles yet."""
