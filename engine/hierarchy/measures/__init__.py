"""Measures of any confidences against the truth, and their intervals."""
