"""Runs one command confined and tells what it did, as typed events. Knows no contract."""
