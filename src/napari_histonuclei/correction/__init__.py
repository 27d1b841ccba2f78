"""Edits, their history, and carrying them over a re-run."""
