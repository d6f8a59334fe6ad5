"""Where files are read and commands run."""
