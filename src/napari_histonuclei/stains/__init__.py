"""Stain estimation, separation and chromatin."""
