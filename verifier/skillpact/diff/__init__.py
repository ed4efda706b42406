"""What a skill may do now that it could not before. Contracts are compared by meaning."""
