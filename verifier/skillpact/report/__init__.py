"""Renders one result as text, JSON, or GitHub annotations and a job summary."""
