"""Confines commands. docs/sandbox.md says what each kind stops."""
