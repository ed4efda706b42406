"""What a text can do, without running it."""
