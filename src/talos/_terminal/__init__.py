"""The chat in a terminal. It knows a session only through the protocol."""
