"""Site scores for users' regions."""
