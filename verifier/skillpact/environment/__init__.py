"""What a skill runs in: its programs, its packages and its work folder."""
