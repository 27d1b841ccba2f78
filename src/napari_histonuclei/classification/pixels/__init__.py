"""Classifies pixels into kinds of tissue."""
