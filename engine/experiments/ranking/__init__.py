"""Algorithms over many data sets."""
