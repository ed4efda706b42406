"""From skills to levels, and from levels to a verdict."""
