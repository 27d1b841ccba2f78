"""Measurements of nuclei, and scores against a truth."""
