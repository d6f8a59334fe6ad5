"""What the agent does with its wallet."""
