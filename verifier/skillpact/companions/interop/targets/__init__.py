"""One module for each harness and export format. Each translates grants, and decides nothing."""
