"""The types that every other folder shares."""
