"""Runs a contract's tests, and holds what they did against what it declares."""
