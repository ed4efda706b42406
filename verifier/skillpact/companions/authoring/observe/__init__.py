"""Writes a contract from what a skill's example commands do in the sandbox."""
