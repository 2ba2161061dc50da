"""Hierarchies, and the labels of examples in them."""
