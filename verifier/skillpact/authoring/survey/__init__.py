"""Reads a skill's code, without running it, for signs of what it does."""
