"""File hashes, signatures, and who is trusted."""
