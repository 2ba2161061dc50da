"""Find a node's best split: a splitter for each form of feature."""
