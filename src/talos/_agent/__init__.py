"""The loop, what it shows the model, and the report."""
