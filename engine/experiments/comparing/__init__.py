"""The comparison of the hierarchical algorithms."""
