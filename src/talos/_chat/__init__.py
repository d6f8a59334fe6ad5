"""Chat apps as a surface. The logic is here, and each app in `apps/` only carries messages."""
