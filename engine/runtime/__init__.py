"""Run batches in this process or on Ray."""
