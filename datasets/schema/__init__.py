"""Infer what each column of a table is, as an explicit schema, and apply that."""
