"""The features that drive a cascade."""
