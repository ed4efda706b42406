"""Runs a skill's tools, each confined to what it declares."""
