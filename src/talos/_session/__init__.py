"""Puts the parts together behind the protocol."""
