"""Decides whether a proposal may go ahead."""
