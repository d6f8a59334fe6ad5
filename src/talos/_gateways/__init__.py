"""Talks to model providers."""
