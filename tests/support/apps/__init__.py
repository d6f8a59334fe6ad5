"""Loopback stand-ins for the chat apps."""
