"""The three tabs of the Classify dock."""
