"""Cascade analysis: what can be said of given orders."""
