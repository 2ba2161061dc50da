"""The screen for ordinal subcascades."""
