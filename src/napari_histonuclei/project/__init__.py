"""Saving, autosaving and reopening an image's work."""
