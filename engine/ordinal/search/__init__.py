"""The exact search of a prediction table for passing cascades."""
