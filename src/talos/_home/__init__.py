"""The data folder: paths, settings and keys."""
