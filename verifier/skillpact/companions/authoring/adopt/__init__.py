"""Takes a whole repository to a passing gate: contracts, their cases, and the workflow."""
