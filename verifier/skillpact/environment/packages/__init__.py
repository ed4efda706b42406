"""Installs a skill's packages in the sandbox, once, and shows them to its commands read-only."""
