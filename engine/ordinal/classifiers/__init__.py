"""Pair classifiers, and the architectures that join them."""
