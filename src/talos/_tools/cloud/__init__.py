"""Tasks, services and apps on a talos-cloud server."""
