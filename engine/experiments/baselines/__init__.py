"""A screen's cascades beside other architectures."""
