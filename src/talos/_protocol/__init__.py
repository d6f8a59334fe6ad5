"""What the parts say to each other: events, commands, effects, tools and models."""
