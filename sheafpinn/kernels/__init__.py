"""Sparse and banded products and their gradients."""
