"""Validation: small checks that yield findings, and the one catalogue of their codes."""
