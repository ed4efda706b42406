"""The caller's files in one call: what a tool is shown, and how its changes arrive."""
