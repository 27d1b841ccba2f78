"""Trains the network that ships with the plugin. The only part of the project that uses torch."""
