"""Answers from a screen's stored predictions."""
