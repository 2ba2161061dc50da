"""The tree of the classes."""
