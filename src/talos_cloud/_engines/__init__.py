"""What starts containers: Podman or Docker on one machine, or Kubernetes."""
