"""Writing and mending contracts."""
