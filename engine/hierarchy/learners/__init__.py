"""The hierarchical algorithms, behind one protocol."""
