"""What stands around the gate. Each package holds its own commands, and the gate imports none."""
