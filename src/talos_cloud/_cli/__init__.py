"""The `talos-cloud` command."""
