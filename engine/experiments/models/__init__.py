"""Models that are trained on all samples, kept in a file, and applied to new ones."""
