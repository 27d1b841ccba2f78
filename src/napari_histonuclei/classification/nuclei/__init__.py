"""Classifies single nuclei."""
