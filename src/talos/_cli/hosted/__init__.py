"""The commands that talk to a talos-cloud server."""
