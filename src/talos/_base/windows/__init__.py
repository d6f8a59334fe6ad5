"""The Windows side of the seams in `_base`. No other system loads it."""
