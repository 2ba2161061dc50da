"""Matrices of samples by features, dense or sparse."""
