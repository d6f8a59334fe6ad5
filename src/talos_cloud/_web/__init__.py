"""What every route shares: who is calling, limits and errors."""
