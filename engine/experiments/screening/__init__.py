"""The screen, and the answers from its stored predictions."""
