"""What a team lets skills do: the policy, its decisions, and their translation for each target."""
