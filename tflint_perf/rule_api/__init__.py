"""What a rule is, and what its check and fix give back."""
