"""Flags that several commands share, so that they are spelt and checked alike."""
