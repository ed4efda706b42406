"""What any program needs: atomic writes, errors, wording and the host."""
