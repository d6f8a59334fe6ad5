"""Talos, an AI agent. Its interface is the `talos` command; the packages in here are private."""

__version__ = "0.1.0"
__all__ = ["__version__"]
