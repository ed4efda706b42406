"""Runs a contract's cases, and holds how each ended against what it expects."""
