"""Whole operations that the docks, the command line and Python all call."""
