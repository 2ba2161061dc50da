"""The permutation test of a screen."""
