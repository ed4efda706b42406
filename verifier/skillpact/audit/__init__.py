"""The effect audit: judges the events of one case against its declaration."""
